-- Surplus candidates, and the open gaps that neither the log nor this listing can settle. Each costs a
-- request, so of a great many gaps each look asks for a different share.
WITH wanted AS (
    SELECT rfc, id, TRIM(logged.id_original, @blanks) AS id_original
    FROM {unlisted} AS candidate
    JOIN {latest} AS logged USING (id, rfc)
    WHERE TRUE
    QUALIFY COUNT(*) OVER (PARTITION BY rfc) <= @most_surplus
    UNION ALL
    (
        SELECT rfc, id, gap.id_original
        FROM {open_gaps} AS gap
        JOIN {sought} AS sought USING (id, rfc)
        WHERE NOT sought.listed_in_source AND (gap.tipo = 'diferente' OR id NOT IN (SELECT id FROM {stored}))
        ORDER BY MD5(CONCAT(gap_id, @run_id))
        LIMIT 1000
    )
)

SELECT DISTINCT rfc, id_original, rfc IN (SELECT rfc FROM {swept} WHERE estado = 'ok') AS rfc_was_listed
FROM wanted
-- Under another RFC, or without its uuid.
WHERE id NOT IN (SELECT id FROM {invoices/listing/listed.sql} WHERE id IN (SELECT id FROM wanted))
