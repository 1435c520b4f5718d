-- A row for each RFC that some current run of the source layer has compared:
--   judged_until: its writes have been judged up to this time.
--   is_in_log: some run saw that the log has an invoice of it. This is NULL if the RFC was compared only by releases
--     before 0.3.0, which did not look outside the window, and they saw none.
-- `bq_count` counts the log's ids in the window, and `fuera_de_ventana` Syntage's outside it. A run judged the writes
-- from `escritos_desde` to `escritos_hasta`. A run from before 0.3.0 has neither, and judged only up to its window's
-- end.
SELECT
    detail.rfc,
    MAX(COALESCE(run.escritos_hasta, run.window_end)) AS judged_until,
    LOGICAL_OR(
        detail.bq_count > 0
        -- Not every invoice outside the window was missing.
        OR detail.fuera_de_ventana > detail.faltantes_fuera_de_ventana
        -- The run did not need to list the RFC's complete history, which it does when the log has nothing of it.
        OR detail.escritos_desde > {{ beginning_of_time }}
    ) AS is_in_log
FROM {{ detail }} AS detail
JOIN {{ summary }} AS run ON run.run_id = detail.run_id
WHERE detail.estado = 'ok' AND run.mode = {{ current_mode }} AND run.run_at <= {{ clock.latest_plausible }}
GROUP BY detail.rfc
