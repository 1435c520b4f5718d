-- A row for each gap, open or closed, of an invoice whose uuid or id is one of the `keys`. The oldest comes first.
-- `intentos` counts the attempts to repair it. `aceptado_por`, `aceptado_hasta` and `motivo` say who has acknowledged
-- it, until when, and why. The view faltantes_historial describes every column.
SELECT
    gap_id, layer, tipo, columnas, rfc, uuid, id, estado, first_seen, closed_at, evidencia, intentos, aceptado_por,
    aceptado_hasta, motivo
FROM {{ states }}
WHERE uuid IN UNNEST({{ keys }}) OR id IN UNNEST({{ keys }})
ORDER BY first_seen, layer, rfc
