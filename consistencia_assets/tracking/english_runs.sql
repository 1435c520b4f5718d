-- The view consistencia_runs: the ledger of runs in English. english_views.py describes the columns.
-- The input `resultado` is an expression that translates the values of that column.
-- For a run that had no window, the ledger stores one that ends in the year 3000.
SELECT
    layer,
    run_id,
    run_at,
    mode,
    actual AS is_current,
    {{ resultado }} AS result,
    completo AS is_complete,
    IF(run.window_end < {{ end_of_time }}, window_lower, NULL) AS window_start,
    IF(run.window_end < {{ end_of_time }}, run.window_end, NULL) AS window_end,
    report_run_id,
    failed_system,
    error,
    recorded_at
FROM {{ runs }} AS run
