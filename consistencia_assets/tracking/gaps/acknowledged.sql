-- The acknowledgements that are in force, the latest request first. A row is either one acknowledged group, which has
-- its `rfc`, or all the open gaps of one layer that one request named, which has their number and the first key.
-- An acknowledgement is no longer in force once it is undone, its time is over, or its gap has closed or has come to
-- differ in a further column. `judged` has the last acknowledgement of each gap and group.
-- A request is one `ack` command, and `secuencia` is its serial number. `aceptado_por`, `aceptado_hasta` and `motivo`
-- are who acknowledged, until when and why. `deshecho` marks an undoing.
SELECT
    layer, IF(gap_id IS NULL, rfc, NULL) AS rfc, COUNT(gap_id) AS gaps, MIN(clave) AS first_key, aceptado_por,
    aceptado_hasta, motivo
FROM {{ judged }}
WHERE
    layer IN UNNEST({{ layers }}) AND NOT deshecho AND NOT has_new_damage
    AND COALESCE(aceptado_hasta > {{ now }}, TRUE)
    AND COALESCE(gap_id, '') NOT IN (SELECT gap_id FROM {{ closures }})
GROUP BY 1, 2, secuencia, aceptado_por, aceptado_hasta, motivo
ORDER BY secuencia DESC, 1, 2
