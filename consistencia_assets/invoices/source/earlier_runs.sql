-- A row for each RFC that some current run of the source layer has compared:
--   judged_until: its writes have been judged up to this time.
--   is_in_log: some run saw that the log has an invoice of it. Releases before 0.3.0 did not look outside the window.
--     So this is NULL, for unknown, if only such releases compared the RFC and they saw no invoice of it in the log.
-- `bq_count` counts the log's ids in the window. `fuera_de_ventana` counts the invoices outside the window that the run
-- judged, and `faltantes_fuera_de_ventana` those of them that were missing. A run judged the writes from
-- `escritos_desde` to `escritos_hasta`. A run from before 0.3.0 has neither time, and judged only up to the end of its
-- window.
SELECT
    detail.rfc,
    MAX(COALESCE(run.escritos_hasta, run.window_end)) AS judged_until,
    LOGICAL_OR(
        detail.bq_count > 0
        -- Not every invoice outside the window was missing.
        OR detail.fuera_de_ventana > detail.faltantes_fuera_de_ventana
        -- A run lists the complete history of an RFC that the log has nothing of, and this run listed less.
        OR detail.escritos_desde > {{ beginning_of_time }}
    ) AS is_in_log
FROM {{ detail }} AS detail
JOIN {{ summary }} AS run ON run.run_id = detail.run_id
WHERE detail.estado = 'ok' AND run.mode = {{ current_mode }} AND run.run_at <= {{ clock.latest_plausible }}
GROUP BY detail.rfc
