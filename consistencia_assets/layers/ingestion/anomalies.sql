SELECT rfc, uuid AS clave, uuid, 'excedente' AS tipo
FROM {suspects} AS pair
WHERE
    NOT pair.logged
    AND NOT EXISTS (
        SELECT 1 FROM {log_second_look} AS seen WHERE seen.uuid = pair.uuid AND seen.rfc = pair.rfc
    )
UNION ALL
SELECT rfc, uuid, uuid, 'duplicado' FROM {suspects} WHERE documents > 1
UNION ALL
SELECT rfc, uuid, uuid, 'desactualizado' FROM {verdicts} WHERE out_of_date
UNION ALL
SELECT rfc, uuid, uuid, 'indice_incorrecto' FROM {verdicts} WHERE misplaced AND gap_id IS NULL
