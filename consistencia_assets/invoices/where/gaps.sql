SELECT
    gap_id, layer, tipo, columnas, rfc, uuid, id, estado, first_seen, closed_at, evidencia, intentos, aceptado_por,
    aceptado_hasta, motivo
FROM {tracking/gaps/states.sql}
WHERE layer IN UNNEST(@layers) AND (uuid IN UNNEST(@keys) OR id IN UNNEST(@keys))
ORDER BY first_seen, layer, rfc
