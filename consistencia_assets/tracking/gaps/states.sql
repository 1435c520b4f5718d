-- A row for each open gap of any layer, and with `closed_too` for each closed one: its present state, worked out from
-- the append-only ledgers. It has the columns of OPEN_GAPS in schemas.py, those of days.sql, and those explained below.
-- Two machines may have written the same row twice, so each ledger is grouped by gap before it is joined.
-- In the ledgers, `clave` is a gap's key and `rfc` is the group of that key, in a comparison too.
--
-- The Spanish columns are `dias` (on how many dates runs saw the gap), `intentos` (attempts at repair), `aceptado`
-- (acknowledged), and `diagnostico`, which is 'backfill_probable' while a write in progress may explain the gap, and
-- then 'gap'. An acknowledgement has a serial number (`secuencia`), a time (`aceptado_en`), an author (`aceptado_por`),
-- an end (`aceptado_hasta`), a reason (`motivo`) and the columns that it covers (`columnas_aceptadas`). A row with
-- `deshecho` undoes the acknowledgement before it.

-- What the sightings say of each gap.
WITH seen AS (
    SELECT
        gap_id,
        layer,
        -- Format 1 stored Ñ as it found it, which may be as N and a combining tilde.
        MAX(NORMALIZE(rfc, NFC)) AS rfc,
        clave,
        -- Format 1 knew only missing keys, and stored no kind.
        MAX(COALESCE(tipo, 'faltante')) AS tipo,
        {{ latest_columns }} AS columnas,
        MIN(run_at) AS first_seen,
        -- In an urgent layer, a gap is persistent as soon as no write in progress can explain it.
        MIN(IF({{ rules.is_urgent }} AND diagnostico = 'gap', run_at, NULL)) AS urgent_since,
        -- How many times it came to differ in a further column while it was acknowledged.
        COUNT(IF(dano_nuevo, 1, NULL)) AS times_damaged,
        MAX(uuid) AS uuid,
        MAX(id) AS id,
        MAX(uuid_original) AS uuid_original,
        MAX(id_original) AS id_original,
        MAX({{ as_time('issuedat') }}) AS issuedat,
        MAX({{ as_time('load_dts') }}) AS load_dts,
        MAX({{ as_time('createdat') }}) AS createdat,
        IF(LOGICAL_OR(diagnostico = 'gap'), 'gap', 'backfill_probable') AS diagnostico
    FROM {{ sightings }}
    {% if not closed_too %}
    WHERE gap_id NOT IN (SELECT gap_id FROM {{ closures }})
    {% endif %}
    GROUP BY gap_id, layer, clave
),

-- When, and on how many dates, each gap was seen. `last_missed` is the last time that a run or a lookup found it still
-- there. To be persistent, a gap must still be seen at `persistence_due` or later, and `lasting_since` is the first run
-- by which it had been seen both on enough dates and for that long.
days AS {{ days }},

-- When and why each gap closed. This is empty when only the open gaps are wanted.
closed AS (
    SELECT gap_id, MIN(run_at) AS closed_at, MIN(evidencia) AS evidencia
    FROM {{ closures }}
    WHERE {{ closed_too }}
    GROUP BY gap_id
),

-- How many repairs were sent for each gap, and when the last one was.
sent AS (
    SELECT gap_id, COUNT(*) AS intentos, MAX(sent_at) AS last_sent
    FROM {{ attempts }}
    WHERE gap_id IN (SELECT gap_id FROM seen)
    GROUP BY gap_id
),

latest_acknowledgements AS {{ judged_acknowledgements }},

-- Up to two rows for each gap: the last acknowledgement of the gap itself (`is_own`), and the last of its whole group.
-- A row `is_current` unless it is an undoing or its time is over. A closed gap is judged as of the time that it closed.
acknowledgements AS (
    SELECT
        covered.*,
        NOT deshecho AND COALESCE(aceptado_hasta > COALESCE(closed.closed_at, {{ clock.now }}), TRUE) AS is_current
    FROM (
        SELECT
            gap_id, secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, deshecho, TRUE AS is_own,
            columnas_aceptadas, has_new_damage
        FROM latest_acknowledgements
        WHERE gap_id IS NOT NULL
        UNION ALL
        SELECT seen.gap_id, secuencia, aceptado_en, aceptado_por, aceptado_hasta, motivo, deshecho, FALSE, NULL, FALSE
        FROM latest_acknowledgements AS of_group
        JOIN seen ON seen.layer = of_group.layer AND seen.rfc = of_group.rfc
        WHERE of_group.gap_id IS NULL
    ) AS covered
    LEFT JOIN closed ON closed.gap_id = covered.gap_id
    WHERE COALESCE(aceptado_en <= closed.closed_at, TRUE)
),

-- The one of those two that counts: one that is in force goes first, and then the later one. A current acknowledgement
-- is in force unless the gap has come to differ in a column that it does not cover.
acknowledged AS (
    SELECT
        *,
        is_current AND NOT has_new_damage AS in_force,
        LOGICAL_OR(is_own AND is_current) OVER (PARTITION BY gap_id) AS is_key_acknowledged,
        MAX(columnas_aceptadas) OVER (PARTITION BY gap_id) AS own_columns
    FROM acknowledgements
    WHERE TRUE
    QUALIFY ROW_NUMBER() OVER (PARTITION BY gap_id ORDER BY is_current AND NOT has_new_damage DESC, secuencia DESC) = 1
),

gaps AS (
    SELECT
        seen.*,
        days.* EXCEPT (gap_id),
        -- When it first was persistent, by lasting or by being urgent. This is NULL if it never was. LEAST gives NULL
        -- if either time is NULL, hence the COALESCE.
        COALESCE(LEAST(lasting_since, urgent_since), lasting_since, urgent_since) AS persistent_since,
        COALESCE(acknowledged.is_key_acknowledged, FALSE) AS is_key_acknowledged,
        acknowledged.own_columns AS columnas_aceptadas,
        COALESCE(acknowledged.in_force, FALSE) AS aceptado,
        acknowledged.aceptado_en,
        -- When its acknowledgement ran out of time, if that is how the acknowledgement ended.
        IF(acknowledged.is_current OR deshecho OR has_new_damage, NULL, acknowledged.aceptado_hasta) AS lapsed_at,
        IF(acknowledged.in_force, acknowledged.aceptado_por, NULL) AS aceptado_por,
        IF(acknowledged.in_force, acknowledged.aceptado_hasta, NULL) AS aceptado_hasta,
        IF(acknowledged.in_force, acknowledged.motivo, NULL) AS motivo,
        closed.closed_at,
        closed.evidencia,
        COALESCE(sent.intentos, 0) AS intentos,
        sent.last_sent,
        -- The last repair should have arrived by this time, so a later lookup that finds the gap shows that it failed.
        TIMESTAMP_ADD(sent.last_sent, INTERVAL ({{ rules.arrival_seconds }}) SECOND) AS arrival_due
    FROM seen
    JOIN days ON days.gap_id = seen.gap_id
    LEFT JOIN closed ON closed.gap_id = seen.gap_id
    LEFT JOIN acknowledged ON acknowledged.gap_id = seen.gap_id
    LEFT JOIN sent ON sent.gap_id = seen.gap_id
)

SELECT
    gaps.*,
    -- A gap is persistent in three cases. Runs have seen it on enough dates and for long enough. Or runs of formats 1
    -- and 2, which went by dates alone, saw it on enough dates (`earlier_dias`). Or its layer is urgent.
    (dias >= {{ rules.persistence_days }} AND last_seen >= persistence_due)
    OR earlier_dias >= {{ rules.persistence_days }}
    OR ({{ rules.is_urgent }} AND diagnostico = 'gap') AS persistente,
    -- Whether every allowed repair was sent and the last one failed. This stays true if the gap closes afterwards.
    COALESCE(intentos >= {{ rules.reprocess_attempts }} AND last_missed >= arrival_due, FALSE) AS used_up,
    -- In turn: expired, resolved, acknowledged, open with no repair sent, out of attempts, and being repaired.
    CASE
        WHEN evidencia = 'vencido' THEN 'vencido'
        WHEN evidencia IS NOT NULL THEN 'resuelto'
        WHEN aceptado THEN 'aceptado'
        WHEN intentos = 0 THEN 'abierto'
        WHEN intentos >= {{ rules.reprocess_attempts }} AND last_missed >= arrival_due THEN 'agotado'
        ELSE 'en_reproceso'
    END AS estado
FROM gaps
