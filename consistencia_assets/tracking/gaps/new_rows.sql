-- The rows that record what one run, or one lookup outside a run, saw of a layer's gaps. The column `ledger` names the
-- table that a row is for: the ledger of sightings, or that of rounds.
--
-- The ledgers grow only with what changes. A series (`serie`) is a layer's runs of one kind, such as its daily runs.
-- A gap is "standing" if the series saw it last time and nothing about it has changed. So the result has:
--   * a sighting for each gap that was seen and is not standing;
--   * if any gap is standing, one row of the rounds without a gap, which means "this run saw the same gaps again";
--   * beside that row, one of the rounds for each gap that it would wrongly include, because this run did not see it.
-- days.sql reads these rows back.
--
-- `seen` has the run's findings, and `looked_up` the other open gaps that were looked up by key. `marks` has each time
-- that a run or a lookup stored that it saw a gap, or that it had stopped seeing it. `origin` is 'run', or 'look' for
-- a lookup. `is_news` is false for a lookup, and for a run that only repeats the findings of the last one.
-- A time after `clock.latest_plausible` is in the future, so it was stored under a wrong clock.
-- `day` is the run's date in the project's time zone, and `start_of_day` is when that date began.
-- `diagnostico` is 'gap' once no write in progress can explain a gap. states.sql explains the columns of `open_gaps`.

-- For each key of the layer, how many gaps it has had that are now closed, and when the last one closed.
WITH earlier AS (
    SELECT
        rfc,
        clave,
        COUNT(DISTINCT gap_id) AS gaps,
        MAX(IF(run_at <= {{ clock.latest_plausible }}, run_at, NULL)) AS closed_at
    FROM {{ closures }}
    WHERE layer = {{ layer }}
    GROUP BY rfc, clave
),

-- A row for each gap that was just seen: among the findings, or by a lookup that found an open gap still there.
just_seen AS (
    SELECT
        -- A new gap's id has no random part, so that two machines give one gap the same id. It includes the number of
        -- earlier gaps, so a key that is lost again gets another. Stored ids rest on this formula: never change it.
        -- The kind is left out for a missing key, the only kind that format 1 had. The group's length keeps the group
        -- apart from the key that follows it.
        COALESCE(
            gap.gap_id,
            TO_HEX(MD5(CONCAT(
                {{ layer }}, IF(found.tipo = 'faltante', '', CONCAT('/', found.tipo)), ':',
                CAST(COALESCE(earlier.gaps, 0) AS STRING), ':',
                CAST(LENGTH(found.rfc) AS STRING), ':', found.rfc, found.clave
            )))
        ) AS gap_id,
        found.rfc, found.clave, found.tipo, found.uuid, found.id, {{ as_time('found.issuedat') }} AS issuedat,
        {{ as_time('found.load_dts') }} AS load_dts, found.diagnostico, {{ as_time('found.createdat') }} AS createdat,
        found.uuid_original, found.id_original,
        -- A run that is published late does not replace the differing columns that were seen after it ran.
        IF(
            gap.last_missed > {{ run.run_at }} AND gap.last_missed <= {{ clock.latest_plausible }},
            COALESCE(gap.columnas, found.columnas),
            found.columnas
        ) AS columnas
    FROM {{ seen }} AS found
    LEFT JOIN {{ open_gaps }} AS gap ON gap.rfc = found.rfc AND gap.clave = found.clave AND gap.tipo = found.tipo
    LEFT JOIN earlier ON earlier.rfc = found.rfc AND earlier.clave = found.clave
    -- A run that is published late does not reopen a gap that was closed after it ran.
    WHERE earlier.closed_at IS NULL OR earlier.closed_at <= {{ run.run_at }}
    UNION ALL
    SELECT
        gap_id, rfc, clave, tipo, uuid, id, issuedat, load_dts, diagnostico, createdat, uuid_original, id_original,
        columnas
    FROM {{ looked_up }}
    -- A lookup that gave no evidence to close the gap has found it still there.
    WHERE look_evidencia IS NULL
),

-- The same gaps, each compared with its state so far. `gap` is NULL for one that opens now.
compared AS (
    SELECT
        seen.*,
        -- A lookup is in no series. A run of named groups is in a series for each group, since it sees no other group.
        IF({{ origin }} = 'run', {{ run.mode }} || IF({{ has_named_groups }}, ' ' || seen.rfc, ''), NULL) AS serie,
        gap.estado = 'aceptado' AND gap.is_key_acknowledged AS was_acknowledged,
        gap.columnas_aceptadas,
        -- Whether seeing the gap now is worth recording. For a repeated run or a lookup, that is so only if the gap is
        -- new, differs in other columns, or is seen for the first time since its repair was due to arrive. For a
        -- repeated run, it is also so if no run has seen the gap yet today, or if it has now lasted long enough to be
        -- persistent. `last_seen` is when a run last saw the gap, and `last_missed` when a run or a lookup did.
        {{ is_news }}
        OR gap.gap_id IS NULL
        OR gap.columnas IS DISTINCT FROM seen.columnas
        OR ({{ origin }} = 'run' AND COALESCE(gap.last_seen < {{ start_of_day }}, TRUE))
        OR ({{ origin }} = 'run' AND gap.last_seen < gap.persistence_due AND gap.persistence_due <= {{ run.run_at }})
        OR (gap.last_missed < gap.arrival_due AND gap.arrival_due <= {{ run.run_at }}) AS changes_state,
        -- Whether a new sighting would change what states.sql shows of the gap. That query shows the greatest of each
        -- of these values, so a lesser one is no change.
        gap.columnas IS DISTINCT FROM seen.columnas
        OR (seen.diagnostico = 'gap' AND gap.diagnostico != 'gap')
        OR COALESCE(seen.uuid > gap.uuid, seen.uuid IS NOT NULL)
        OR COALESCE(seen.id > gap.id, seen.id IS NOT NULL)
        OR COALESCE(seen.uuid_original > gap.uuid_original, seen.uuid_original IS NOT NULL)
        OR COALESCE(seen.id_original > gap.id_original, seen.id_original IS NOT NULL)
        OR COALESCE(seen.issuedat > gap.issuedat, seen.issuedat IS NOT NULL)
        OR COALESCE(seen.load_dts > gap.load_dts, seen.load_dts IS NOT NULL)
        OR COALESCE(seen.createdat > gap.createdat, seen.createdat IS NOT NULL) AS has_changed
    FROM just_seen AS seen
    LEFT JOIN {{ open_gaps }} AS gap ON gap.gap_id = seen.gap_id
),

-- What each series last stored about each gap: that it saw the gap, or that it had stopped seeing it. That mark may be
-- dated after this run (`is_earlier` is false), if a clock was wrong or this run is published late. The gap then does
-- not count as standing, and gets a sighting of its own, so that the ledgers can still be read as of any earlier time.
last_marks AS (
    SELECT gap_id, serie, is_seen, run_at <= {{ run.run_at }} AS is_earlier
    FROM {{ marks }}
    WHERE layer = {{ layer }} AND serie IS NOT NULL
    QUALIFY ROW_NUMBER() OVER (PARTITION BY gap_id, serie ORDER BY ronda DESC, is_seen DESC, run_at DESC) = 1
),

-- The gaps to record. A lookup records only those that are worth it. A run records all that it saw if any is worth it,
-- because its one row in the rounds speaks for all of them.
recorded AS (
    SELECT compared.*, COALESCE(mark.is_seen AND mark.is_earlier AND NOT has_changed, FALSE) AS is_standing
    FROM compared
    LEFT JOIN last_marks AS mark ON mark.gap_id = compared.gap_id AND mark.serie = compared.serie
    CROSS JOIN (SELECT LOGICAL_OR(changes_state) AS changes_any FROM compared) AS whole_run
    WHERE changes_state OR ({{ origin }} = 'run' AND changes_any)
),

-- The series in which this run needs a round.
series AS (SELECT DISTINCT serie FROM recorded WHERE is_standing),

-- The run's own row in each such series, and a row for each gap that the round must not be taken to have seen.
new_rounds AS (
    SELECT serie, CAST(NULL AS STRING) AS gap_id FROM series
    UNION ALL
    SELECT serie, gap_id
    FROM last_marks
    JOIN series USING (serie)
    WHERE (is_seen OR NOT is_earlier) AND gap_id NOT IN (SELECT gap_id FROM recorded)
),

-- The sightings, and then the rounds. `dano_nuevo` (new damage) says that an acknowledged gap now differs in a column
-- which its acknowledgement does not cover.
new_rows AS (
    SELECT
        'faltantes_avistamientos' AS ledger, serie, gap_id, rfc, clave, tipo, uuid, id, issuedat, load_dts, diagnostico,
        createdat, uuid_original, id_original, columnas, was_acknowledged AND {{ has_new_damage }} AS dano_nuevo
    FROM recorded
    WHERE NOT is_standing
    UNION ALL
    SELECT
        'faltantes_rondas', serie, gap_id, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM new_rounds
)

-- All the rows get the layer's next round number (`ronda`), and the number of the present format (`formato`).
SELECT
    new_rows.*, {{ layer }} AS layer, {{ origin }} AS origen, {{ day }} AS dia, 3 AS formato, latest.ronda + 1 AS ronda
FROM new_rows
CROSS JOIN (
    SELECT COALESCE(MAX(ronda), 0) AS ronda
    FROM (SELECT layer, ronda FROM {{ sightings }} UNION ALL SELECT layer, ronda FROM {{ rounds }})
    WHERE layer = {{ layer }}
) AS latest
