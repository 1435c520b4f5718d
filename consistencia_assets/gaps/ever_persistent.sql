-- The gaps that have been persistent at any time, by the rule of states.sql, and since when. Unlike there, a sighting
-- that a wrong clock dated in the future counts, because an alert may already have told of that gap.
SELECT gap_id, layer, MAX(NORMALIZE(rfc, NFC)) AS rfc, MIN(opened_at) AS opened_at, MIN(run_at) AS since
FROM (
    SELECT
        gap_id, layer, rfc, run_at, diagnostico,
        {formato} IS NULL AS counts_by_date_alone,
        MIN(run_at) OVER (PARTITION BY gap_id) AS opened_at,
        DENSE_RANK() OVER (PARTITION BY gap_id ORDER BY DATE(run_at, 'America/Mexico_City')) AS dias
    FROM {faltantes_avistamientos}
    WHERE @closed_too AND (origen = 'run' OR {is_urgent})
)
WHERE
    (
        dias >= @persistence_days
        AND (counts_by_date_alone OR run_at >= TIMESTAMP_ADD(opened_at, INTERVAL @persistence_seconds SECOND))
    )
    OR ({is_urgent} AND diagnostico = 'gap')
GROUP BY gap_id, layer
