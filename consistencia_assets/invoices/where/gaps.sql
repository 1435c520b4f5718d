-- One row is a gap, open or closed, of an invoice whose uuid or id is one of the `keys`. The oldest comes first.
-- The columns are those of the view faltantes_historial, which describes them.
SELECT
    gap_id, layer, tipo, columnas, rfc, uuid, id, estado, first_seen, closed_at, evidencia, intentos, aceptado_por,
    aceptado_hasta, motivo
FROM {{ states }}
WHERE uuid IN UNNEST({{ keys }}) OR id IN UNNEST({{ keys }})
ORDER BY first_seen, layer, rfc
