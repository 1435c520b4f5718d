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
        SUBSTR(MAX(CAST(UNIX_MICROS(run_at) AS STRING) || {columnas}), 17) AS columnas,
        MIN(run_at) AS first_seen,
        MAX(IF(is_run, run_at, NULL)) AS last_seen,
        MAX(run_at) AS last_missed,
        COUNT(DISTINCT IF(is_run, DATE(run_at, 'America/Mexico_City'), NULL)) AS dias,
        -- Passing midnight is not persistence: a run must also see the gap at this time or later.
        TIMESTAMP_ADD(MIN(IF(is_run, run_at, NULL)), INTERVAL @persistence_seconds SECOND) AS persistence_due,
        -- Formats 1 and 2 went by dates alone. A gap that was persistent under them stays so.
        COUNT(DISTINCT IF(is_run AND {formato} IS NULL, DATE(run_at, 'America/Mexico_City'), NULL)) AS earlier_dias,
        MAX(uuid) AS uuid,
        MAX(id) AS id,
        MAX(uuid_original) AS uuid_original,
        MAX(id_original) AS id_original,
        MAX({time issuedat}) AS issuedat,
        MAX({time load_dts}) AS load_dts,
        MAX({time createdat}) AS createdat,
        IF(LOGICAL_OR(diagnostico = 'gap'), 'gap', 'backfill_probable') AS diagnostico
    FROM (SELECT *, origen = 'run' AND run_at <= {store/latest_plausible.sql} AS is_run FROM {faltantes_avistamientos})
    WHERE gap_id NOT IN (SELECT gap_id FROM {gaps/closures.sql} WHERE NOT @closed_too)
    GROUP BY gap_id, layer, clave
),

closed AS (
    SELECT gap_id, MIN(run_at) AS closed_at, MIN(evidencia) AS evidencia
    FROM {gaps/closures.sql}
    WHERE @closed_too
    GROUP BY gap_id
),

sent AS (
    SELECT gap_id, COUNT(*) AS intentos, MAX(sent_at) AS last_sent
    FROM {invoices_reprocess_attempts}
    WHERE gap_id IN (SELECT gap_id FROM seen)
    GROUP BY gap_id
),

latest_acknowledgements AS {gaps/latest_acknowledgements.sql},

-- A gap's own acknowledgement and its client's. One that is in force goes first, and then the later one.
acknowledgements AS (
    SELECT
        covered.*,
        NOT deshecho AND COALESCE(aceptado_hasta > COALESCE(closed.closed_at, {store/clock.sql}), TRUE) AS in_force
    FROM (
        SELECT gap_id, secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, deshecho
        FROM latest_acknowledgements
        WHERE gap_id IS NOT NULL
        UNION ALL
        SELECT seen.gap_id, secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, deshecho
        FROM latest_acknowledgements AS client
        JOIN seen ON seen.layer = client.layer AND seen.rfc = client.rfc
        WHERE client.gap_id IS NULL
    ) AS covered
    LEFT JOIN closed ON closed.gap_id = covered.gap_id
    WHERE COALESCE(aceptado_en <= closed.closed_at, TRUE)
),

acknowledged AS (
    SELECT *
    FROM acknowledgements
    WHERE TRUE
    QUALIFY ROW_NUMBER() OVER (PARTITION BY gap_id ORDER BY in_force DESC, secuencia DESC) = 1
),

gaps AS (
    SELECT
        seen.*,
        COALESCE(acknowledged.in_force, FALSE) AS aceptado,
        acknowledged.aceptado_en,
        IF(acknowledged.in_force OR acknowledged.deshecho, NULL, acknowledged.aceptado_hasta) AS lapsed_at,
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
