SELECT rfc, IF(due, 'bq_count', 'pendientes') AS name, COUNT(*) AS n
FROM {log_snapshot}
WHERE id NOT IN (SELECT id FROM {moved_out})
GROUP BY rfc, name
UNION ALL
SELECT rfc, 'model_count', COUNT(*) FROM {model_snapshot} GROUP BY rfc
UNION ALL
SELECT rfc, 'fuera_de_ventana', COUNT(*) FROM {latest} WHERE is_outside GROUP BY rfc
