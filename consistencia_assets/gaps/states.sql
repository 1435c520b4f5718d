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
        MIN(run_at) AS first_seen,
        MAX(IF(is_run, run_at, NULL)) AS last_seen,
        MAX(run_at) AS last_missed,
        COUNT(DISTINCT IF(is_run, DATE(run_at, 'America/Mexico_City'), NULL)) AS dias,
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

gaps AS (
    SELECT
        seen.*,
        closed.closed_at,
        closed.evidencia,
        COALESCE(sent.intentos, 0) AS intentos,
        sent.last_sent,
        -- From then on, a look that misses the key shows that the attempt failed.
        TIMESTAMP_ADD(sent.last_sent, INTERVAL ({arrival_seconds}) SECOND) AS arrival_due
    FROM seen
    LEFT JOIN closed ON closed.gap_id = seen.gap_id
    LEFT JOIN sent ON sent.gap_id = seen.gap_id
)

SELECT
    gaps.*,
    dias >= @persistence_days OR ({is_urgent} AND diagnostico = 'gap') AS persistente,
    COALESCE(intentos >= @reprocess_attempts AND last_missed >= arrival_due, FALSE) AS used_up,
    CASE
        WHEN evidencia = 'vencido' THEN 'vencido'
        WHEN evidencia IS NOT NULL THEN 'resuelto'
        WHEN intentos = 0 THEN 'abierto'
        WHEN intentos >= @reprocess_attempts AND last_missed >= arrival_due THEN 'agotado'
        ELSE 'en_reproceso'
    END AS estado
FROM gaps
