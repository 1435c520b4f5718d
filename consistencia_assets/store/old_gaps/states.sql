-- Every gap's state, from append-only rows alone. Two homes may have written the same row twice,
-- so each ledger is grouped by gap first. In the ledgers, a key's group is in the column `rfc`.
WITH seen AS (
    SELECT
        gap_id,
        layer,
        -- Format 1 kept Ñ as it found it.
        MAX(NORMALIZE(rfc, NFC)) AS rfc,
        clave,
        MAX({tipo}) AS tipo,
        -- The latest sighting's.
        SUBSTR(MAX({tracking/gaps/dated_columns.sql}), 27) AS columnas,
        MIN(run_at) AS first_seen,
        MIN(IF({is_urgent} AND diagnostico = 'gap', run_at, NULL)) AS urgent_since,
        COUNT(IF({dano_nuevo}, 1, NULL)) AS times_damaged,
        MAX(uuid) AS uuid,
        MAX(id) AS id,
        MAX(uuid_original) AS uuid_original,
        MAX(id_original) AS id_original,
        MAX({time issuedat}) AS issuedat,
        MAX({time load_dts}) AS load_dts,
        MAX({time createdat}) AS createdat,
        IF(LOGICAL_OR(diagnostico = 'gap'), 'gap', 'backfill_probable') AS diagnostico
    FROM {faltantes_avistamientos}
    WHERE gap_id NOT IN (SELECT gap_id FROM {tracking/gaps/closures.sql} WHERE NOT @closed_too)
    GROUP BY gap_id, layer, clave
),

days AS {tracking/gaps/days.sql},

closed AS (
    SELECT gap_id, MIN(run_at) AS closed_at, MIN(evidencia) AS evidencia
    FROM {tracking/gaps/closures.sql}
    WHERE @closed_too
    GROUP BY gap_id
),

sent AS (
    SELECT gap_id, COUNT(*) AS intentos, MAX(sent_at) AS last_sent
    FROM {invoices_reprocess_attempts}
    WHERE gap_id IN (SELECT gap_id FROM seen)
    GROUP BY gap_id
),

latest_acknowledgements AS {tracking/gaps/judged_acknowledgements.sql},

-- A gap's own acknowledgement and its client's. One that is in force goes first, and then the later one.
acknowledgements AS (
    SELECT
        covered.*,
        NOT deshecho AND COALESCE(aceptado_hasta > COALESCE(closed.closed_at, {warehouse/clock.sql}), TRUE) AS stands
    FROM (
        SELECT
            gap_id, secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, deshecho, TRUE AS is_own,
            columnas_aceptadas, has_new_damage
        FROM latest_acknowledgements
        WHERE gap_id IS NOT NULL
        UNION ALL
        SELECT seen.gap_id, secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, deshecho, FALSE, NULL, FALSE
        FROM latest_acknowledgements AS client
        JOIN seen ON seen.layer = client.layer AND seen.rfc = client.rfc
        WHERE client.gap_id IS NULL
    ) AS covered
    LEFT JOIN closed ON closed.gap_id = covered.gap_id
    WHERE COALESCE(aceptado_en <= closed.closed_at, TRUE)
),

acknowledged AS (
    SELECT
        *,
        stands AND NOT has_new_damage AS in_force,
        LOGICAL_OR(is_own AND stands) OVER (PARTITION BY gap_id) AS is_key_acknowledged,
        MAX(columnas_aceptadas) OVER (PARTITION BY gap_id) AS own_columns
    FROM acknowledgements
    WHERE TRUE
    QUALIFY ROW_NUMBER() OVER (PARTITION BY gap_id ORDER BY stands AND NOT has_new_damage DESC, secuencia DESC) = 1
),

gaps AS (
    SELECT
        seen.*,
        days.* EXCEPT (gap_id),
        -- When it first was persistent, if it ever was.
        COALESCE(LEAST(lasting_since, urgent_since), lasting_since, urgent_since) AS persistent_since,
        COALESCE(acknowledged.is_key_acknowledged, FALSE) AS is_key_acknowledged,
        acknowledged.own_columns AS columnas_aceptadas,
        COALESCE(acknowledged.in_force, FALSE) AS aceptado,
        acknowledged.aceptado_en,
        IF(acknowledged.stands OR deshecho OR has_new_damage, NULL, acknowledged.aceptado_hasta) AS lapsed_at,
        IF(acknowledged.in_force, acknowledged.aceptado_por, NULL) AS aceptado_por,
        IF(acknowledged.in_force, acknowledged.aceptado_hasta, NULL) AS aceptado_hasta,
        IF(acknowledged.in_force, acknowledged.motivo, NULL) AS motivo,
        closed.closed_at,
        closed.evidencia,
        COALESCE(sent.intentos, 0) AS intentos,
        sent.last_sent,
        -- From then on, a look that misses the key shows that the attempt failed.
        TIMESTAMP_ADD(sent.last_sent, INTERVAL ({arrival_seconds}) SECOND) AS arrival_due
    FROM seen
    JOIN days ON days.gap_id = seen.gap_id
    LEFT JOIN closed ON closed.gap_id = seen.gap_id
    LEFT JOIN acknowledged ON acknowledged.gap_id = seen.gap_id
    LEFT JOIN sent ON sent.gap_id = seen.gap_id
)

SELECT
    gaps.*,
    (dias >= @persistence_days AND last_seen >= persistence_due)
    OR earlier_dias >= @persistence_days
    OR ({is_urgent} AND diagnostico = 'gap') AS persistente,
    COALESCE(intentos >= @reprocess_attempts AND last_missed >= arrival_due, FALSE) AS used_up,
    CASE
        WHEN evidencia = 'vencido' THEN 'vencido'
        WHEN evidencia IS NOT NULL THEN 'resuelto'
        WHEN aceptado THEN 'aceptado'
        WHEN intentos = 0 THEN 'abierto'
        WHEN intentos >= @reprocess_attempts AND last_missed >= arrival_due THEN 'agotado'
        ELSE 'en_reproceso'
    END AS estado
FROM gaps
