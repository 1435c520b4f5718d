-- One row is a record that the copy lacks: an open gap of the kind `faltante` that nobody has
-- acknowledged. A record with a wrong value is left out, because it is in the copy and a direct write never overwrites.
SELECT rfc, clave, uuid
FROM {{ states }}
WHERE tipo = 'faltante' AND NOT aceptado
