-- Surplus candidates, and the open gaps that the log and this listing cannot settle between them. Each costs a request,
-- so of a great many gaps each look asks for a different share, starting with those that the log has received.
WITH candidates AS (
    SELECT rfc, id, TRIM(logged.id_original, @blanks) AS id_original
    FROM {unlisted} AS candidate
    JOIN {latest} AS logged USING (id, rfc)
    WHERE TRUE
    QUALIFY COUNT(*) OVER (PARTITION BY rfc) <= @most_surplus
),

wanted AS (
    -- The listing may have a candidate under another RFC, or without its uuid.
    SELECT rfc, id_original
    FROM candidates
    WHERE id NOT IN (SELECT id FROM {invoices/listing/listed.sql} WHERE id IN (SELECT id FROM candidates))
    UNION ALL
    (
        SELECT rfc, id_original
        FROM {invoices/source/unlisted_gaps.sql}
        WHERE NOT has_arrived OR (@compares_values AND rfc NOT IN UNNEST(@listed_again))
        ORDER BY has_arrived DESC, MD5(CONCAT(gap_id, @run_id))
        LIMIT 1000
    )
)

SELECT DISTINCT rfc, id_original, rfc IN (SELECT rfc FROM {swept} WHERE estado = 'ok') AS rfc_was_listed
FROM wanted
