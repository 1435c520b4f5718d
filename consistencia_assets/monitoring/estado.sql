-- Each daily layer's state now. A layer that is stale, or whose latest run could not compare every
-- RFC, has no "missing now": a dead job must not show as zero.
WITH latest AS (
    SELECT * FROM {consistencia_tendencia} WHERE actual
    QUALIFY ROW_NUMBER() OVER (PARTITION BY layer ORDER BY secuencia DESC, run_at DESC) = 1
),

certified AS (
    SELECT
        layer,
        MIN(run_at) AS first_run_at,
        MAX(IF(actual AND completo, run_at, NULL)) AS ultimo_completo,
        MAX(IF(actual AND completo, window_end, NULL)) AS watermark
    FROM {consistencia_tendencia}
    GROUP BY layer
),

judged AS (
    SELECT
        certified.*,
        TIMESTAMP_DIFF(clock.moment, ultimo_completo, MINUTE) / 60 AS horas_desde_completo,
        TIMESTAMP_DIFF(clock.moment, COALESCE(ultimo_completo, first_run_at), SECOND) >= @stale_seconds AS stale
    FROM certified
    CROSS JOIN (SELECT TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL @clock_offset_seconds SECOND) AS moment) AS clock
),

gaps AS (
    SELECT layer, COUNT(*) AS abiertos, COUNT(IF(persistente, 1, NULL)) AS persistentes
    FROM {faltantes_persistentes}
    GROUP BY layer
)

SELECT
    judged.layer,
    latest.run_id,
    latest.run_at,
    judged.stale,
    IF(NOT judged.stale AND latest.completo, COALESCE(gaps.abiertos, 0), NULL) AS faltantes_ahora,
    IF(NOT judged.stale AND latest.completo, latest.pct_ok, NULL) AS pct_ok,
    IF(NOT judged.stale AND latest.completo, latest.pct_rfc_ok, NULL) AS pct_rfc_ok,
    IF(NOT judged.stale AND latest.completo, COALESCE(gaps.persistentes, 0), NULL) AS persistentes,
    judged.watermark,
    judged.ultimo_completo,
    judged.horas_desde_completo
FROM judged
LEFT JOIN latest ON latest.layer = judged.layer
LEFT JOIN gaps ON gaps.layer = judged.layer
