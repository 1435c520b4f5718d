SELECT rfc, 'syntage_count' AS name, COUNT(DISTINCT id) AS n FROM {invoices/listing/comparable.sql} GROUP BY rfc
UNION ALL
SELECT rfc, 'bq_count', bq_count FROM {rfcs}
UNION ALL
SELECT rfc, 'bq_count', -COUNT(*) FROM {moved_out} GROUP BY rfc
