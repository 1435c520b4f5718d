-- A row for each run of the layers in the ledger of runs. The column `details` can be large, so only two of its
-- fields are taken: the error in our own words, and the connection that failed. `position`, which is unrelated to a
-- feed's position, puts runs that have the same `run_at` in the order in which they were recorded.
SELECT
    run_id, run_at, layer, mode, actual, window_lower, window_end, resultado, completo, report_run_id, answered,
    failed_system, error, recorded_at,
    JSON_VALUE(details, '$.safe_error') AS safe_error,
    JSON_VALUE(details, '$.failed_connection') AS failed_connection,
    UNIX_MICROS(recorded_at) AS position
FROM {{ ledger }}
WHERE layer IN ({% for name in layers %}{{ name }}{% if not loop.last %}, {% endif %}{% endfor %})
