-- A row for each layer and group that has open gaps, and one for each layer's closed gaps.
-- A mass loss stands while a layer has ALERT_MIN open gaps that no load in progress or acknowledgement explains.
-- Alerts take a rise in a count `alguna_vez` as news, so a fall would hide a loss. Hence those counts include closed
-- gaps, and sightings that a wrong clock dated in the future.
WITH states AS (SELECT * FROM {gaps/states.sql} WHERE layer IN UNNEST(@layers)),

asked AS (
    SELECT
        layer, rfc, gap_id, aceptado_en, aceptado_hasta, deshecho,
        LEAD(aceptado_en) OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia) AS replaced_at
    FROM {acknowledgements}
),

-- A gap that was acknowledged before it was persistent is news only when that ends, as `ya_no_aceptados`.
acknowledged_early AS (
    SELECT gap_id FROM states JOIN asked USING (gap_id) WHERE asked.aceptado_en < persistent_since
    UNION DISTINCT
    SELECT states.gap_id
    FROM states
    JOIN asked AS client ON client.layer = states.layer AND client.rfc = states.rfc
    WHERE
        client.gap_id IS NULL AND NOT deshecho AND client.aceptado_en < persistent_since
        AND COALESCE(client.aceptado_hasta > first_seen, TRUE) AND COALESCE(replaced_at > first_seen, TRUE)
),

gaps AS (
    SELECT
        gap.*,
        closed_at IS NULL AS is_open,
        closed_at IS NULL AND NOT aceptado AND diagnostico = 'gap' AS is_unexplained,
        persistent_since IS NOT NULL AS was_persistent,
        early.gap_id IS NOT NULL AS was_acknowledged_early
    FROM states AS gap
    LEFT JOIN acknowledged_early AS early ON early.gap_id = gap.gap_id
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
