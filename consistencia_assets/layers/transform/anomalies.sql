-- An id counts under the log's RFC, or under the model's if the log's window lacks it.
WITH owners AS (
    SELECT id, rfc FROM {log_snapshot} WHERE id IN (SELECT id FROM {suspects} WHERE logged)
    UNION ALL
    SELECT id, MIN(rfc)
    FROM {model_snapshot}
    WHERE in_window AND (@all_rfcs OR rfc IN UNNEST(@rfcs)) AND id IN (SELECT id FROM {suspects} WHERE NOT logged)
    GROUP BY id
),

kinds AS (
    SELECT id, 'desactualizado' AS tipo FROM {suspects} WHERE out_of_date
    UNION ALL
    SELECT id, 'duplicado' FROM {suspects} WHERE copies > 1
    UNION ALL
    SELECT id, 'excedente'
    FROM {suspects} AS suspect
    WHERE NOT logged AND NOT EXISTS (SELECT 1 FROM {log_second_look} AS seen WHERE seen.id = suspect.id)
)

SELECT owners.rfc, kinds.id AS clave, kinds.id, kinds.tipo
FROM kinds
JOIN owners ON owners.id = kinds.id
