-- For each RFC that a current run has compared: up to when its writes have been judged, and whether the log was seen
-- to have an invoice of it. That is NULL if only releases before 0.3.0 compared it, and saw none.
SELECT
    detail.rfc,
    MAX(COALESCE(run.escritos_hasta, run.window_end)) AS judged_until,
    LOGICAL_OR(
        detail.bq_count > 0
        OR detail.fuera_de_ventana > detail.faltantes_fuera_de_ventana
        OR detail.escritos_desde > @all_time_from
    ) AS is_in_log
FROM {published_detail} AS detail
JOIN {published_summary} AS run ON run.run_id = detail.run_id
WHERE detail.estado = 'ok' AND run.mode = @mode AND run.run_at <= {warehouse/latest_plausible.sql}
GROUP BY detail.rfc
