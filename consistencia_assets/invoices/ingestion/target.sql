SELECT
    document.uuid,
    document.rfc,
    -- As new as can be where the index has no `updatedat`, or every pair would be a suspect.
    CASE WHEN own.rfc IS NULL THEN -2 WHEN own.has_updatedat THEN COALESCE({version}, -1) ELSE 253402300800 END AS signature
FROM {invoices/ingestion/window_documents.sql} AS document
LEFT JOIN {own_indices} AS own ON own.rfc = document.rfc AND own.index_name = document.index_name
