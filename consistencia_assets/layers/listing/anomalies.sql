SELECT ours.rfc, ours.id AS clave, ours.id, ours.uuid, 'excedente' AS tipo
FROM {warehouse_ids} AS ours
JOIN {differences} AS candidate ON candidate.rfc = ours.rfc AND candidate.id = ours.id
JOIN {syntage_answers} AS answer ON answer.rfc = ours.rfc AND answer.id = ours.id
WHERE answer.deleted AND ours.rfc IN (SELECT rfc FROM {states} WHERE estado = 'ok')
