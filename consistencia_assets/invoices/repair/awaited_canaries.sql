-- The canaries of the latest pass that went no further, with the columns that a plan gives them.
-- A canary that the pipeline wrote to the wrong index has closed its gap, so closed gaps count too.
SELECT
    gap_id,
    layer,
    MAX(rfc) AS rfc,
    MAX(uuid) AS uuid,
    MAX(id) AS id,
    MAX(uuid_original) AS uuid_original,
    MAX({tipo}) AS tipo,
    CAST(NULL AS TIMESTAMP) AS updatedat,
    0 AS logged_rows
FROM {faltantes_avistamientos}
WHERE gap_id IN (
    SELECT gap_id
    FROM {invoices/repair/stopped_canaries.sql}
    WHERE sent_at = (SELECT MAX(sent_at) FROM {invoices/repair/stopped_canaries.sql})
)
GROUP BY gap_id, layer
