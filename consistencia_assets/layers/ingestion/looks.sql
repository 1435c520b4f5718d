-- A document under another RFC closes a gap too: the invoice is loaded.
SELECT
    gap.gap_id,
    CASE
        WHEN found.uuid IS NOT NULL THEN 'encontrado'
        WHEN gap.issuedat < @pruned_before THEN 'vencido'
    END AS evidencia
FROM {open_gaps} AS gap
LEFT JOIN (
    SELECT DISTINCT uuid
    FROM {layers/ingestion/known_documents.sql}
    WHERE uuid IN (SELECT uuid FROM {open_gaps})
) AS found ON found.uuid = gap.uuid
