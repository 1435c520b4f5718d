-- One row is a record of one of the groups that the copy lacks: an open gap of the kind `faltante` that nobody has
-- acknowledged. A record with a wrong value is left out, because it is in the copy and a direct write never overwrites.
SELECT rfc, clave, uuid
FROM {{ states }}
WHERE layer IN UNNEST({{ layers }}) AND tipo = 'faltante' AND NOT aceptado AND rfc IN UNNEST({{ groups }})
