SELECT
    document.uuid,
    document.rfc,
    -- As new as can be where the index has no `updatedat`, or every pair would be a suspect.
    CASE WHEN own.index_name IS NULL THEN -2 WHEN own.has_updatedat THEN COALESCE({version}, -1) ELSE 253402300800 END
        AS signature
FROM {invoices/ingestion/window_documents.sql} AS document
-- Not own_indices.sql, whose size DuckDB cannot foresee: it would put the documents in its hash table.
LEFT JOIN (SELECT rfc FROM UNNEST(@dedicated_rfcs) AS rfc) AS dedicated ON dedicated.rfc = document.rfc
LEFT JOIN {invoices/ingestion/owned_indices.sql} AS own
    ON own.own_index = COALESCE(dedicated.rfc, '') AND own.index_name = document.index_name
