-- Counts of gaps: a row for each layer and group (`rfc`) that has open gaps, the worst first, and a row with a NULL
-- group for each layer's closed gaps. `states` has a row for each gap, as states.sql describes.
--
-- The counts that end in `alguna_vez` ("ever") are for alerts, which take a rise in one of them as news. If such a
-- count could fall, the fall would hide a new loss. So they include closed gaps, and also sightings that a wrong clock
-- dated in the future.
--
-- A request is one `ack` command, with its serial number (`secuencia`), its time (`aceptado_en`) and its end
-- (`aceptado_hasta`). `deshecho` marks one that undoes an acknowledgement. A gap is `aceptado` while one covers it.

-- Each row of the ledger of acknowledgements, with the time at which a later request for the same gap or group
-- replaced it.
WITH requests AS (
    SELECT
        layer, rfc, gap_id, aceptado_en, aceptado_hasta, deshecho,
        LEAD(aceptado_en) OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia) AS replaced_at
    FROM {{ acknowledgements }}
),

-- When each gap was first acknowledged: by a request for the gap itself, or by one for its whole group that had not
-- ended or been replaced when the gap was seen.
first_acknowledged AS (
    SELECT gap_id, MIN(aceptado_en) AS acknowledged_at
    FROM (
        SELECT gap_id, aceptado_en FROM requests
        UNION ALL
        SELECT sighting.gap_id, aceptado_en
        FROM {{ sightings }} AS sighting
        JOIN requests AS of_group ON of_group.layer = sighting.layer AND of_group.rfc = NORMALIZE(sighting.rfc, NFC)
        WHERE
            of_group.gap_id IS NULL AND NOT deshecho
            AND COALESCE(aceptado_hasta > run_at, TRUE) AND COALESCE(replaced_at > run_at, TRUE)
    )
    GROUP BY gap_id
),

gaps AS (
    SELECT
        gap.*,
        closed_at IS NULL AS is_open,
        -- The diagnosis `gap` means that no write in progress can explain it.
        closed_at IS NULL AND NOT aceptado AND diagnostico = 'gap' AS is_unexplained,
        persistent_since IS NOT NULL AS was_persistent,
        -- A gap that was acknowledged before it turned persistent needs no alert then. It needs one only when its
        -- acknowledgement ends (`ya_no_aceptados`).
        COALESCE(acknowledged_at < persistent_since, FALSE) AS was_acknowledged_early
    FROM {{ states }} AS gap
    LEFT JOIN first_acknowledged ON first_acknowledged.gap_id = gap.gap_id
),

with_layer_total AS (
    SELECT *, COUNT(IF(is_unexplained, 1, NULL)) OVER (PARTITION BY layer) AS unexplained_in_layer FROM gaps
)

SELECT
    layer,
    IF(is_open, rfc, NULL) AS rfc,
    COUNT(IF(is_open, 1, NULL)) AS abiertos,
    COUNT(IF(is_unexplained, 1, NULL)) AS sin_explicar,
    -- The gaps of a mass loss. A layer has one for as long as it has at least ALERT_MIN unexplained gaps.
    COUNT(IF(is_unexplained AND unexplained_in_layer >= {{ alert_min }}, 1, NULL)) AS en_masa,
    COUNT(IF(is_open AND persistente AND NOT aceptado, 1, NULL)) AS persistentes,
    -- The gaps in each state: being repaired, out of attempts, acknowledged, resolved and expired.
    COUNT(IF(estado = 'en_reproceso', 1, NULL)) AS en_reproceso,
    COUNT(IF(estado = 'agotado', 1, NULL)) AS agotados,
    COUNT(IF(estado = 'aceptado', 1, NULL)) AS aceptados,
    COUNT(IF(estado = 'resuelto', 1, NULL)) AS resueltos,
    COUNT(IF(estado = 'vencido' AND NOT aceptado, 1, NULL)) AS vencidos,
    -- The open gaps that have ever been persistent, and then the same of all gaps, closed ones too.
    COUNT(IF(is_open AND was_persistent AND NOT aceptado, 1, NULL)) AS abiertos_alguna_vez_persistentes,
    COUNT(IF(was_persistent AND NOT was_acknowledged_early, 1, NULL)) AS persistentes_alguna_vez,
    -- The damaged gaps, and how many times a gap has ever been damaged. Such a gap has an acknowledgement of its own
    -- (`is_key_acknowledged`), which no longer covers it because it now differs in a further column.
    COUNT(IF(is_open AND is_key_acknowledged AND NOT aceptado, 1, NULL)) AS danados,
    CAST(SUM(times_damaged) AS INT64) AS danados_alguna_vez,
    -- The gaps that have ever been out of attempts.
    COUNT(IF(used_up, 1, NULL)) AS agotados_alguna_vez,
    -- The persistent gaps that were acknowledged and no longer are.
    COUNT(IF(was_persistent AND NOT aceptado AND aceptado_en IS NOT NULL, 1, NULL)) AS ya_no_aceptados,
    -- The last time at which a persistent gap's acknowledgement ran out, in seconds since 1970, or 0 if none has.
    COALESCE(MAX(IF(was_persistent, DIV(UNIX_MICROS(lapsed_at), 1000000), NULL)), 0) AS ultima_caducidad
FROM with_layer_total
GROUP BY 1, 2
ORDER BY persistentes DESC, abiertos DESC, 1, 2
