-- The acknowledgements that are in force, the latest request first. A row is either one acknowledged group, which has
-- its `rfc`, or all the open gaps of one layer that one request named, which has their number and the first key.
-- A request is one `ack` command, and `secuencia` is its serial number. `aceptado_por`, `aceptado_hasta` and `motivo`
-- are who acknowledged, until when and why.
SELECT
    layer, IF(gap_id IS NULL, rfc, NULL) AS rfc, COUNT(gap_id) AS gaps, MIN(clave) AS first_key, aceptado_por,
    aceptado_hasta, motivo
FROM {{ in_force }}
GROUP BY 1, 2, secuencia, aceptado_por, aceptado_hasta, motivo
ORDER BY secuencia DESC, 1, 2
