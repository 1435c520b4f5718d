-- The acknowledgements in force, the latest request first: a row for each group and each quarantined file, and one for
-- each of the first few gaps that a request named. `gaps` counts all those gaps of the request.
-- `secuencia` is the request's serial number, `clave` the key, and `rfc` the group. `aceptado_en`, `aceptado_por`,
-- `aceptado_hasta` and `motivo` are when it was made, by whom, until when and why.
-- Sorting by length first puts keys that are numbers in their numeric order.
SELECT
    secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, layer, rfc, gap_id, clave,
    COUNT(IF(is_a_gap, 1, NULL)) OVER (PARTITION BY secuencia, aceptado_en) AS gaps
FROM (SELECT *, COALESCE(NOT STARTS_WITH(gap_id, {{ file_prefix }}), FALSE) AS is_a_gap FROM {{ in_force }})
WHERE TRUE
QUALIFY
    NOT is_a_gap
    OR ROW_NUMBER() OVER (PARTITION BY secuencia, aceptado_en, layer, is_a_gap ORDER BY LENGTH(clave), clave) <= {{ few }}
ORDER BY secuencia DESC, aceptado_en DESC
