-- The open gaps, or every gap that one of the named runs saw.
SELECT
    layer, rfc, uuid, id, issuedat, load_dts, createdat, diagnostico, first_seen, dias, intentos, estado,
    id_original AS id_en_syntage, clave, tipo
FROM {gaps/states.sql}
WHERE
    layer IN UNNEST(@layers)
    AND (@all_groups OR rfc IN UNNEST(@groups))
    AND (
        NOT @closed_too
        OR gap_id IN (SELECT gap_id FROM {faltantes_avistamientos} WHERE CONCAT(layer, ' ', run_id) IN UNNEST(@run_ids))
    )
