-- The view consistencia_quarantine: the ledger of the quarantine. english_views.py describes the columns.
-- A mail feed stores where a record came from beside its cells, under names that start with an underscore.
SELECT
    source,
    run_at AS quarantined_at,
    run_id,
    JSON_VALUE(record, '$._from') AS sender,
    JSON_VALUE(record, '$._file') AS file_name,
    SAFE_CAST(JSON_VALUE(record, '$._row') AS INT64) AS line,
    error,
    record
FROM {{ quarantine }}
