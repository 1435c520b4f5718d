-- Gaps before anomalies; among them the least tried, then the oldest.
WITH ranked AS (
    SELECT
        *,
        ROW_NUMBER() OVER (
            PARTITION BY left_out ORDER BY gap_id IS NULL, intentos, found_at, layer, rfc, id
        ) AS position
    FROM (SELECT * FROM {invoices/repair/chosen_gaps.sql} UNION ALL SELECT * FROM {chosen_others})
),

canaries AS (SELECT rfc, id, COUNT(*) AS times FROM {invoices_reprocess_canaries} GROUP BY rfc, id)

SELECT
    ranked.* EXCEPT (left_out, position),
    COALESCE(ranked.left_out, IF(ranked.position > @most, 'over_the_limit', NULL)) AS left_out,
    COALESCE(canaries.times, 0) AS times_canary
FROM ranked
LEFT JOIN canaries ON canaries.rfc = ranked.rfc AND canaries.id = ranked.id
