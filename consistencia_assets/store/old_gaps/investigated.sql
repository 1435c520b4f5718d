-- The open gaps; or every gap that one of the named runs saw; or every gap that has been open since a time, unless
-- it was already acknowledged then.
SELECT
    layer, rfc, uuid, id, issuedat, load_dts, createdat, diagnostico, first_seen, dias, intentos, estado,
    id_original AS id_en_syntage, clave, tipo, columnas, closed_at, evidencia
FROM {tracking/gaps/states.sql}
WHERE
    layer IN UNNEST(@layers)
    AND (@all_groups OR rfc IN UNNEST(@groups))
    AND (NOT @from_last_run OR is_seen_by_named_run)
    AND COALESCE(closed_at >= @since, TRUE)
    AND NOT (aceptado AND aceptado_en < @since AND first_seen < @since)
