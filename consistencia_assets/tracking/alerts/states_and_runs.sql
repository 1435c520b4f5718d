-- Two results in one, so that they take one job. A row that has a `subject` (a layer or a job) has that subject's
-- state from latest.sql: what alerts have reported about it. A row without a subject is a row of the ledger of runs
-- that the state of its layer may not have taken into account yet.
WITH latest AS {{ latest_states }},

-- The time from which each layer's runs are read, by its state. A time in the future was stored under a clock that was
-- ahead, and is ignored. A layer that has no row here is read from its time in `default_starts`.
starts AS (
    SELECT *
    FROM (SELECT subject, CAST(JSON_VALUE(state, '$.since') AS TIMESTAMP) AS start FROM latest)
    WHERE start <= {{ machine_time }}
)

SELECT subject, state, {{ null_run_columns }} FROM latest
UNION ALL
SELECT NULL, NULL, {{ run_columns }}
FROM {{ runs }} AS run
LEFT JOIN starts ON starts.subject = run.layer
WHERE
    layer IN UNNEST({{ layers }})
    AND recorded_at >= COALESCE(
        starts.start,
        CASE layer
        {% for name, start in default_starts.items() %}
            WHEN {{ name }} THEN {{ start }}
        {% endfor %}
        END
    )
