-- The acknowledgements in force: a row for each client, and one for the open gaps of each request.
SELECT
    layer, IF(gap_id IS NULL, rfc, NULL) AS rfc, COUNT(gap_id) AS gaps, MIN(clave) AS first_key, aceptado_por,
    aceptado_hasta, motivo
FROM {tracking/gaps/judged_acknowledgements.sql}
WHERE
    layer IN UNNEST(@layers) AND NOT deshecho AND NOT has_new_damage
    AND COALESCE(aceptado_hasta > {warehouse/clock.sql}, TRUE)
    AND COALESCE(gap_id, '') NOT IN (SELECT gap_id FROM {tracking/gaps/closures.sql})
GROUP BY 1, 2, secuencia, aceptado_por, aceptado_hasta, motivo
ORDER BY secuencia DESC, 1, 2
