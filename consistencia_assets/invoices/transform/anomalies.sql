-- An id counts under the log's RFC, or under the model's if the log's window lacks it.
WITH kinds AS (
    SELECT id, 'desactualizado' AS tipo FROM {verdicts} WHERE counts_in_source AND due AND is_unlike
    UNION ALL
    SELECT id, 'excedente' FROM {verdicts} WHERE is_surplus
    UNION ALL
    SELECT id, 'duplicado' FROM {model_look} WHERE id IS NOT NULL AND rfc IS NOT NULL GROUP BY id HAVING COUNT(*) > 1
),

owners AS (
    SELECT id, COALESCE(MIN(in_log), MIN(in_model)) AS rfc
    FROM (
        SELECT id, rfc AS in_log, CAST(NULL AS STRING) AS in_model
        FROM {log_snapshot}
        WHERE id IN (SELECT id FROM kinds) AND id NOT IN (SELECT id FROM {moved_out})
        UNION ALL
        SELECT id, NULL, rfc FROM {model_look} WHERE {in_window} AND {of_the_rfcs} AND rfc IS NOT NULL
    )
    GROUP BY id
)

SELECT owners.rfc, kinds.id AS clave, kinds.id, kinds.tipo
FROM kinds
JOIN owners ON owners.id = kinds.id
