-- A row for each run that one layer made under format 1, with the same columns as from_ledger.sql.
-- Format 1 had no ledger of runs, so a run's row of the layer's summary is its only record. A run that failed left
-- none, so each of these runs succeeded, and all the systems that the layer reads have `answered`.
-- `secuencia` is the summary's serial number, which orders runs that have the same `run_at`.
SELECT
    run_id,
    run_at,
    {{ layer }} AS layer,
    mode,
    mode = {{ current_mode }} AS actual,
    window_lower,
    window_end,
    IF(completo, 'completo', 'incompleto') AS resultado,
    completo,
    run_id AS report_run_id,
    {{ answered }} AS answered,
    CAST(NULL AS STRING) AS failed_system,
    CAST(NULL AS STRING) AS error,
    run_at AS recorded_at,
    CAST(NULL AS STRING) AS safe_error,
    CAST(NULL AS STRING) AS failed_connection,
    secuencia AS position
FROM {{ summary }}
{% if ledger %}
-- Later formats write to the summary too, and their runs are read from the ledger.
WHERE run_id NOT IN (SELECT run_id FROM {{ ledger }} WHERE layer = {{ layer }})
{% endif %}
