-- The counts of the detail that are not numbers of findings. Each row has an RFC, the `name` of a count, and its value `n`.
-- They count the log's ids that are due in the model (`bq_count`) and not yet due (`pendientes`), the model's rows, and
-- the ids judged outside the window (`fuera_de_ventana`). `moved_out` has the ids that a later row of the log has moved
-- out of the window, and `latest` has the log's latest row for each id that was looked up.
SELECT rfc, IF(due, 'bq_count', 'pendientes') AS name, COUNT(*) AS n
FROM {{ log_snapshot }}
WHERE id NOT IN (SELECT id FROM {{ moved_out }})
GROUP BY rfc, name
UNION ALL
SELECT rfc, 'model_count', COUNT(*) FROM {{ model_snapshot }} GROUP BY rfc
UNION ALL
SELECT rfc, 'fuera_de_ventana', COUNT(*) FROM {{ latest }} WHERE is_outside GROUP BY rfc
