-- Each layer's state, from its full current runs alone. `status`, the views and the alerts all read this.
WITH ranked AS (
    SELECT
        *,
        ROW_NUMBER() OVER (PARTITION BY layer ORDER BY run_at DESC, position DESC) = 1 AS is_last,
        ROW_NUMBER() OVER (PARTITION BY layer, resultado = 'fallido' ORDER BY run_at DESC, position DESC) = 1
        AND resultado != 'fallido' AS is_last_published,
        ROW_NUMBER() OVER (PARTITION BY layer, completo ORDER BY run_at DESC, position DESC) = 1
        AND completo AS is_last_complete
    FROM {runs}
    WHERE actual
),

layers AS (
    SELECT
        layer,
        MIN(run_at) AS first_run_at,
        MAX(IF(is_last_published, report_run_id, NULL)) AS report_run_id,
        LOGICAL_OR(is_last_published AND completo) AS completo,
        MAX(IF(is_last_complete, run_at, NULL)) AS ultimo_completo,
        MAX(IF(is_last_complete, window_end, NULL)) AS watermark,
        MAX(IF(is_last, resultado, NULL)) AS ultimo_resultado
    FROM ranked
    GROUP BY layer
),

timed AS (
    SELECT
        *,
        TIMESTAMP_ADD(COALESCE(ultimo_completo, first_run_at), INTERVAL ({stale_seconds}) SECOND) AS stale_at,
        {warehouse/clock.sql} AS moment
    FROM layers
)

SELECT
    layer, report_run_id, completo, ultimo_completo, watermark, ultimo_resultado, stale_at,
    COALESCE(moment >= stale_at, FALSE) AS stale,
    TIMESTAMP_DIFF(moment, ultimo_completo, MINUTE) / 60 AS horas_desde_completo
FROM timed
