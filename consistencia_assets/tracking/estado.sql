-- The view consistencia_estado: a row for each layer that has had a current run, with its state now.
-- `layer_states` is the result of layer_states.sql, and `open_gaps` and `trend` are two other views.
-- The counts and percentages are NULL for a layer that is stale (overdue for a complete run), or whose latest run could
-- not compare every key. Otherwise a dashboard would show a job that has died as "0 missing".
-- `pct_ok` is the percentage of records that are not missing, and `pct_rfc_ok` that of the RFCs that match.
-- `watermark` is not Dagster's asset here, but the end of the last complete run's window.
-- `faltantes_ahora` is the open gaps, `aceptados` the acknowledged ones, `ultimo_completo` the time of the last
-- complete run, `horas_desde_completo` the hours since then, and `ultimo_resultado` how the last run ended.
WITH gaps AS (
    SELECT
        layer,
        COUNT(*) AS abiertos,
        COUNT(IF(persistente AND estado != 'aceptado', 1, NULL)) AS persistentes,
        COUNT(IF(estado = 'aceptado', 1, NULL)) AS aceptados
    FROM {{ open_gaps }}
    GROUP BY layer
)

SELECT
    state.layer,
    report.run_id,
    report.run_at,
    state.stale,
    IF(NOT state.stale AND state.completo, COALESCE(gaps.abiertos, 0), NULL) AS faltantes_ahora,
    IF(NOT state.stale AND state.completo, report.pct_ok, NULL) AS pct_ok,
    IF(NOT state.stale AND state.completo, report.pct_rfc_ok, NULL) AS pct_rfc_ok,
    IF(NOT state.stale AND state.completo, COALESCE(gaps.persistentes, 0), NULL) AS persistentes,
    state.watermark,
    state.ultimo_completo,
    state.horas_desde_completo,
    state.ultimo_resultado,
    IF(NOT state.stale AND state.completo, COALESCE(gaps.aceptados, 0), NULL) AS aceptados
FROM {{ layer_states }} AS state
LEFT JOIN {{ trend }} AS report ON report.layer = state.layer AND report.run_id = state.report_run_id
LEFT JOIN gaps ON gaps.layer = state.layer
