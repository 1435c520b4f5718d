-- A row for each layer and group that has open gaps, and one for each layer's closed gaps.
-- A mass loss stands while a layer has ALERT_MIN open gaps that no load in progress or acknowledgement explains.
-- Alerts take a rise in a count `alguna_vez` as news, so a fall would hide a loss. Hence those counts include closed
-- gaps, and sightings that a wrong clock dated in the future.
WITH asked AS (
    SELECT
        layer, rfc, gap_id, aceptado_en, aceptado_hasta, deshecho,
        LEAD(aceptado_en) OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia) AS replaced_at
    FROM {acknowledgements}
),

first_acknowledged AS (
    SELECT gap_id, MIN(aceptado_en) AS acknowledged_at
    FROM (
        SELECT gap_id, aceptado_en FROM asked
        UNION ALL
        SELECT sighting.gap_id, aceptado_en
        FROM {faltantes_avistamientos} AS sighting
        JOIN asked AS client ON client.layer = sighting.layer AND client.rfc = NORMALIZE(sighting.rfc, NFC)
        WHERE
            client.gap_id IS NULL AND NOT deshecho
            AND COALESCE(aceptado_hasta > run_at, TRUE) AND COALESCE(replaced_at > run_at, TRUE)
    )
    GROUP BY gap_id
),

gaps AS (
    SELECT
        gap.*,
        closed_at IS NULL AS is_open,
        closed_at IS NULL AND NOT aceptado AND diagnostico = 'gap' AS is_unexplained,
        persistent_since IS NOT NULL AS was_persistent,
        -- A gap that was acknowledged before it was persistent is news only when that ends, as `ya_no_aceptados`.
        COALESCE(acknowledged_at < persistent_since, FALSE) AS was_acknowledged_early
    FROM {tracking/gaps/states.sql} AS gap
    LEFT JOIN first_acknowledged ON first_acknowledged.gap_id = gap.gap_id
    WHERE gap.layer IN UNNEST(@layers)
),

with_peers AS (
    SELECT *, COUNT(IF(is_unexplained, 1, NULL)) OVER (PARTITION BY layer) AS unexplained_in_layer FROM gaps
)

SELECT
    layer,
    IF(is_open, rfc, NULL) AS rfc,
    COUNT(IF(is_open, 1, NULL)) AS abiertos,
    COUNT(IF(is_unexplained, 1, NULL)) AS sin_explicar,
    COUNT(IF(is_unexplained AND unexplained_in_layer >= @alert_min, 1, NULL)) AS en_masa,
    COUNT(IF(is_open AND persistente AND NOT aceptado, 1, NULL)) AS persistentes,
    COUNT(IF(estado = 'en_reproceso', 1, NULL)) AS en_reproceso,
    COUNT(IF(estado = 'agotado', 1, NULL)) AS agotados,
    COUNT(IF(estado = 'aceptado', 1, NULL)) AS aceptados,
    COUNT(IF(estado = 'resuelto', 1, NULL)) AS resueltos,
    COUNT(IF(estado = 'vencido' AND NOT aceptado, 1, NULL)) AS vencidos,
    COUNT(IF(is_open AND was_persistent AND NOT aceptado, 1, NULL)) AS abiertos_alguna_vez_persistentes,
    COUNT(IF(was_persistent AND NOT was_acknowledged_early, 1, NULL)) AS persistentes_alguna_vez,
    COUNT(IF(is_open AND is_key_acknowledged AND NOT aceptado, 1, NULL)) AS danados,
    CAST(SUM(times_damaged) AS INT64) AS danados_alguna_vez,
    COUNT(IF(used_up, 1, NULL)) AS agotados_alguna_vez,
    COUNT(IF(was_persistent AND NOT aceptado AND aceptado_en IS NOT NULL, 1, NULL)) AS ya_no_aceptados,
    COALESCE(MAX(IF(was_persistent, DIV(UNIX_MICROS(lapsed_at), 1000000), NULL)), 0) AS ultima_caducidad
FROM with_peers
GROUP BY 1, 2
ORDER BY persistentes DESC, abiertos DESC, 1, 2
