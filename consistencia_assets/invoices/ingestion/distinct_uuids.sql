SELECT
    (SELECT COUNT(DISTINCT uuid) FROM {missing}) AS faltantes_uuid_aprox,
    (SELECT COUNT(DISTINCT uuid) FROM {invoices/ingestion/window_documents.sql}) AS elk_distinct_uuid_aprox
