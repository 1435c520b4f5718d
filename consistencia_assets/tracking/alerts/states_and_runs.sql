-- Each subject's state, and the runs that the layers' states may not have taken into account.
WITH latest AS {latest},

-- A time in the future was stored under a clock that was ahead.
starts AS (
    SELECT *
    FROM (SELECT subject, CAST(JSON_VALUE(state, '$.since') AS TIMESTAMP) AS start FROM latest)
    WHERE start <= @machine_time
)

SELECT subject, state, {no_run} FROM latest
UNION ALL
SELECT NULL, NULL, {run}
FROM {consistencia_ejecuciones} AS run
LEFT JOIN starts ON starts.subject = run.layer
WHERE layer IN UNNEST(@layers) AND recorded_at >= COALESCE(starts.start, {since})
