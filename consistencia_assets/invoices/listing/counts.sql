SELECT rfc, IF(is_outside, 'fuera_de_ventana', 'syntage_count') AS name, COUNT(DISTINCT id) AS n
FROM {invoices/listing/comparable.sql}
GROUP BY rfc, name
UNION ALL
SELECT rfc, 'bq_count', bq_count FROM {rfcs}
UNION ALL
SELECT rfc, 'bq_count', -COUNT(*) FROM {moved_out} GROUP BY rfc
