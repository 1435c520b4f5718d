-- One row is a record that the copy lacks: an open gap of the kind `faltante` that is not acknowledged (`aceptado`).
-- These are for `Repair.write_directly`, which only creates records. So a record with a wrong value is left out.
SELECT rfc, clave, uuid
FROM {{ states }}
WHERE tipo = 'faltante' AND NOT aceptado
