-- Surplus candidates, and the open gaps that neither the log nor this listing has. Each costs a
-- request, so of a great many gaps each look asks for a different share.
WITH wanted AS (
    SELECT rfc, id, id_original
    FROM {differences}
    WHERE NOT only_listed
    QUALIFY COUNT(*) OVER (PARTITION BY rfc) <= @most_surplus
    UNION ALL
    (
        SELECT rfc, id, id_original
        FROM {open_gaps} AS gap
        WHERE
            NOT EXISTS (SELECT 1 FROM {arrived} AS late WHERE late.rfc = gap.rfc AND late.id = gap.id)
            AND NOT EXISTS (SELECT 1 FROM {differences} AS seen WHERE seen.rfc = gap.rfc AND seen.id = gap.id)
        ORDER BY MD5(CONCAT(gap_id, @run_id))
        LIMIT 1000
    )
)

SELECT rfc, id_original, rfc IN (SELECT rfc FROM {swept} WHERE estado = 'ok') AS rfc_was_listed
FROM wanted
-- Under another RFC, or without its uuid.
WHERE id NOT IN (SELECT id FROM {layers/listing/listed.sql} WHERE id IN (SELECT id FROM wanted))
