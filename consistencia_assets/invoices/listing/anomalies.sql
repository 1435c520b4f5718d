SELECT rfc, id AS clave, id, uuid, 'excedente' AS tipo, FALSE AS is_outside
FROM {warehouse_ids} AS ours
JOIN {verdicts} AS verdict USING (id, rfc)
WHERE verdict.is_surplus AND rfc NOT IN (SELECT rfc FROM {troubles})
