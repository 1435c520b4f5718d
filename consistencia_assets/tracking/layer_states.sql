-- A row for each layer that has had a current run: its state now. `status`, the views and the alerts all read this.
-- Backfills and runs of a few named RFCs (`actual` is false) say nothing of the present, so they are left out.
-- `runs` has a row for each run, whose `position` puts runs of the same `run_at` in the order of their recording.
-- `stale_seconds` is an expression that gives how long the layer may go without a complete run. It is NULL for a layer
-- that has no schedule, which never goes stale.
-- The result 'fallido' means failed, `ultimo` is last, and `horas_desde_completo` is the hours since a complete run.

-- Marks three runs of each layer: its last, its last that did not fail, and its last that compared every key.
WITH ranked AS (
    SELECT
        *,
        ROW_NUMBER() OVER (PARTITION BY layer ORDER BY run_at DESC, position DESC) = 1 AS is_last,
        ROW_NUMBER() OVER (PARTITION BY layer, resultado = 'fallido' ORDER BY run_at DESC, position DESC) = 1
        AND resultado != 'fallido' AS is_last_published,
        ROW_NUMBER() OVER (PARTITION BY layer, completo ORDER BY run_at DESC, position DESC) = 1
        AND completo AS is_last_complete
    FROM {{ runs }}
    WHERE actual
),

layers AS (
    SELECT
        layer,
        MIN(run_at) AS first_run_at,
        -- Which rows of the layer's report are current, and whether the last run that published was complete.
        MAX(IF(is_last_published, report_run_id, NULL)) AS report_run_id,
        LOGICAL_OR(is_last_published AND completo) AS completo,
        -- When the last complete run was, and up to what time it proved the data.
        MAX(IF(is_last_complete, run_at, NULL)) AS ultimo_completo,
        MAX(IF(is_last_complete, window_end, NULL)) AS watermark,
        MAX(IF(is_last, resultado, NULL)) AS ultimo_resultado
    FROM ranked
    GROUP BY layer
),

-- A layer that has never had a complete run goes stale too, counted from its first run.
timed AS (
    SELECT
        *,
        TIMESTAMP_ADD(COALESCE(ultimo_completo, first_run_at), INTERVAL ({{ stale_seconds }}) SECOND) AS stale_at,
        {{ now }} AS moment
    FROM layers
)

SELECT
    layer, report_run_id, completo, ultimo_completo, watermark, ultimo_resultado, stale_at,
    COALESCE(moment >= stale_at, FALSE) AS stale,
    TIMESTAMP_DIFF(moment, ultimo_completo, MINUTE) / 60 AS horas_desde_completo
FROM timed
