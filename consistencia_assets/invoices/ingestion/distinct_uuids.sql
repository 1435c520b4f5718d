SELECT
    (SELECT COUNT(DISTINCT uuid) FROM {missing} WHERE NOT is_outside) AS faltantes_uuid_aprox,
    (SELECT COUNT(DISTINCT uuid) FROM {invoices/ingestion/window_documents.sql}) AS elk_distinct_uuid_aprox
