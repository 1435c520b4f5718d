WITH listed AS (
    SELECT rfc, COUNT(*) AS n FROM (SELECT DISTINCT rfc, id FROM {layers/listing/comparable.sql}) GROUP BY rfc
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
JOIN {rfcs} AS sized ON sized.rfc = state.rfc
LEFT JOIN listed ON listed.rfc = state.rfc
LEFT JOIN lost ON lost.rfc = state.rfc
LEFT JOIN surplus ON surplus.rfc = state.rfc
