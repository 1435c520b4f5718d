WITH listed AS (
    SELECT rfc, COUNT(*) AS n FROM (SELECT DISTINCT rfc, id FROM {layers/listing/comparable.sql}) GROUP BY rfc
),

sized AS (
    SELECT rfcs.rfc, rfcs.bq_count - COUNT(gone.id) AS bq_count, COUNT(gone.id) AS moved
    FROM {rfcs} AS rfcs
    LEFT JOIN {moved_out} AS gone ON gone.rfc = rfcs.rfc
    GROUP BY rfcs.rfc, rfcs.bq_count
),

lost AS (SELECT rfc, COUNT(*) AS n FROM {missing} GROUP BY rfc),

surplus AS (SELECT rfc, COUNT(*) AS n FROM {anomalies} GROUP BY rfc)

SELECT
    state.rfc,
    sized.bq_count,
    IF(state.estado = 'ok', IF(state.metodo = 'conteo', sized.bq_count, COALESCE(listed.n, 0)), NULL) AS syntage_count,
    IF(state.estado = 'ok', COALESCE(lost.n, 0), NULL) AS faltantes,
    IF(state.estado = 'ok', COALESCE(surplus.n, 0), NULL) AS excedente,
    IF(state.estado = 'ok', lost.n IS NULL AND surplus.n IS NULL, NULL) AS cuadra,
    state.estado,
    state.metodo,
    state.error
FROM {states} AS state
JOIN sized ON sized.rfc = state.rfc
LEFT JOIN listed ON listed.rfc = state.rfc
LEFT JOIN lost ON lost.rfc = state.rfc
LEFT JOIN surplus ON surplus.rfc = state.rfc
-- Only the ids that have moved out of the window made it one of the RFCs to sweep.
WHERE NOT (@all_rfcs AND state.estado = 'no_encontrado' AND sized.moved > 0 AND sized.bq_count = 0)
