-- The rows for the ledgers of sightings and of rounds, which `part` tells apart. A gap that the run's series saw last
-- time, and that has not changed, gets no row: the run's one row among the rounds stands for all such gaps.
WITH earlier AS (
    SELECT
        rfc,
        clave,
        COUNT(DISTINCT gap_id) AS gaps,
        MAX(IF(run_at <= {warehouse/latest_plausible.sql}, run_at, NULL)) AS closed_at
    FROM {tracking/gaps/closures.sql}
    WHERE layer = @layer
    GROUP BY rfc, clave
),

-- The gaps that were just seen: among the findings, or by a look at an open gap.
seen AS (
    SELECT
        -- No random part, so that two homes name one gap alike. For `faltante` the formula is frozen.
        COALESCE(
            gap.gap_id,
            TO_HEX(MD5(CONCAT(
                @layer, IF(found.tipo = 'faltante', '', CONCAT('/', found.tipo)), ':',
                CAST(COALESCE(earlier.gaps, 0) AS STRING), ':',
                CAST(LENGTH(found.rfc) AS STRING), ':', found.rfc, found.clave
            )))
        ) AS gap_id,
        found.rfc, found.clave, found.tipo, found.uuid, found.id, {time found.issuedat} AS issuedat,
        {time found.load_dts} AS load_dts, found.diagnostico, {time found.createdat} AS createdat,
        found.uuid_original, found.id_original,
        -- Findings that are published late do not replace the columns that were seen after them.
        IF(
            gap.last_missed > @run_at AND gap.last_missed <= {warehouse/latest_plausible.sql},
            COALESCE(gap.columnas, found.columnas),
            found.columnas
        ) AS columnas
    FROM {sighted} AS found
    LEFT JOIN {open_gaps} AS gap ON gap.rfc = found.rfc AND gap.clave = found.clave AND gap.tipo = found.tipo
    LEFT JOIN earlier ON earlier.rfc = found.rfc AND earlier.clave = found.clave
    -- Findings that are published late do not reopen what was closed after them.
    WHERE earlier.closed_at IS NULL OR earlier.closed_at <= @run_at
    UNION ALL
    SELECT
        gap_id, rfc, clave, tipo, uuid, id, issuedat, load_dts, diagnostico, createdat, uuid_original, id_original,
        columnas
    FROM {tracking/gaps/not_sighted.sql}
    WHERE look_evidencia IS NULL
),

compared AS (
    SELECT
        seen.*,
        IF(@origen = 'run', @mode || IF(@is_by_group, ' ' || seen.rfc, ''), NULL) AS serie,
        gap.estado = 'aceptado' AND gap.is_key_acknowledged AS was_acknowledged,
        gap.columnas_aceptadas,
        -- A repeated run, or a look outside a run, is recorded only if it changes a gap's state.
        @is_news
        OR gap.gap_id IS NULL
        OR gap.columnas IS DISTINCT FROM seen.columnas
        OR (
            @origen = 'run'
            AND COALESCE(DATE(gap.last_seen, 'America/Mexico_City') < DATE(@run_at, 'America/Mexico_City'), TRUE)
        )
        OR (@origen = 'run' AND gap.last_seen < gap.persistence_due AND gap.persistence_due <= @run_at)
        OR (gap.last_missed < gap.arrival_due AND gap.arrival_due <= @run_at) AS changes_state,
        -- A gap's state shows the greatest of each of these values, so a lesser one is no change.
        gap.columnas IS DISTINCT FROM seen.columnas
        OR (seen.diagnostico = 'gap' AND gap.diagnostico != 'gap')
        OR COALESCE(seen.uuid > gap.uuid, seen.uuid IS NOT NULL)
        OR COALESCE(seen.id > gap.id, seen.id IS NOT NULL)
        OR COALESCE(seen.uuid_original > gap.uuid_original, seen.uuid_original IS NOT NULL)
        OR COALESCE(seen.id_original > gap.id_original, seen.id_original IS NOT NULL)
        OR COALESCE(seen.issuedat > gap.issuedat, seen.issuedat IS NOT NULL)
        OR COALESCE(seen.load_dts > gap.load_dts, seen.load_dts IS NOT NULL)
        OR COALESCE(seen.createdat > gap.createdat, seen.createdat IS NOT NULL) AS has_changed
    FROM seen
    LEFT JOIN {open_gaps} AS gap ON gap.gap_id = seen.gap_id
),

-- A round never rests on a mark that is dated after it. So the ledgers can be read as they were at any earlier time,
-- even after a wrong clock or a run that was published late.
last_marks AS (
    SELECT gap_id, serie, is_seen, run_at <= @run_at AS is_earlier
    FROM {tracking/gaps/marks.sql}
    WHERE layer = @layer AND serie IS NOT NULL
    QUALIFY ROW_NUMBER() OVER (PARTITION BY gap_id, serie ORDER BY ronda DESC, is_seen DESC, run_at DESC) = 1
),

recorded AS (
    SELECT compared.*, COALESCE(mark.is_seen AND mark.is_earlier AND NOT has_changed, FALSE) AS is_standing
    FROM compared
    LEFT JOIN last_marks AS mark ON mark.gap_id = compared.gap_id AND mark.serie = compared.serie
    CROSS JOIN (SELECT LOGICAL_OR(changes_state) AS changes_any FROM compared) AS whole_run
    WHERE changes_state OR (@origen = 'run' AND changes_any)
),

series AS (SELECT DISTINCT serie FROM recorded WHERE is_standing),

new_rounds AS (
    SELECT serie, CAST(NULL AS STRING) AS gap_id FROM series
    UNION ALL
    SELECT serie, gap_id
    FROM last_marks
    JOIN series USING (serie)
    WHERE (is_seen OR NOT is_earlier) AND gap_id NOT IN (SELECT gap_id FROM recorded)
),

new_rows AS (
    SELECT
        'new_sightings' AS part, serie, gap_id, rfc, clave, tipo, uuid, id, issuedat, load_dts, diagnostico, createdat,
        uuid_original, id_original, columnas, was_acknowledged AND {tracking/gaps/has_new_damage.sql} AS dano_nuevo
    FROM recorded
    WHERE NOT is_standing
    UNION ALL
    SELECT 'new_rounds', serie, gap_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM new_rounds
)

SELECT new_rows.*, @layer AS layer, @origen AS origen, 3 AS formato, latest.ronda + 1 AS ronda
FROM new_rows
CROSS JOIN (
    SELECT COALESCE(MAX(ronda), 0) AS ronda
    FROM (SELECT layer, ronda FROM {faltantes_avistamientos} UNION ALL SELECT layer, ronda FROM {faltantes_rondas})
    WHERE layer = @layer
) AS latest
