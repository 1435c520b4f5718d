-- A row for each gap that `investigate` shows, out of `states`, which has a row for each gap (see states.sql).
-- It leaves out the gaps that had closed before `since`, and those that were already known and acknowledged by then.
-- With `from_named_runs`, the caller has named a run of each layer, and only the gaps that those runs saw are kept.
-- `dias` is days seen, `intentos` is attempts at repair, and `aceptado_en` is when the gap was acknowledged.
-- `diagnostico` says whether a write in progress may explain the gap.
SELECT
    layer, rfc, uuid, id, issuedat, load_dts, createdat, diagnostico, first_seen, dias, intentos, estado,
    id_original AS id_en_syntage, clave, tipo, columnas, closed_at, evidencia
FROM {{ states }}
WHERE
    COALESCE(closed_at >= {{ since }}, TRUE)
    AND NOT (aceptado AND aceptado_en < {{ since }} AND first_seen < {{ since }})
    {% if from_named_runs %}
    AND is_seen_by_named_run
    {% endif %}
