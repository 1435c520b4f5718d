SELECT rfc, 'bq_uuid' AS name, COUNT(*) AS n FROM {log_snapshot} GROUP BY rfc
UNION ALL
SELECT rfc, 'elk_count', COUNT(*) FROM {invoices/ingestion/window_documents.sql} GROUP BY rfc
