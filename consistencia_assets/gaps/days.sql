-- For each gap, when and on how many dates it was seen. A sighting stands for the later rounds of its series too, up to
-- the gap's next mark there. Gaps that have the same marks were seen by the same runs, so only one gap of each such
-- history is joined to the rounds.
WITH histories AS (
    SELECT gap_id, BIT_XOR(DISTINCT FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(mark)))) AS history
    FROM (
        SELECT
            gap_id,
            layer || ' ' || run_id || ' ' || CAST(UNIX_MICROS(run_at) AS STRING) || IF(is_seen, '+', '-')
            || COALESCE(CAST(ronda AS STRING) || ' ' || COALESCE(serie, ''), '') AS mark
        FROM {gaps/marks.sql}
        WHERE gap_id NOT IN (SELECT gap_id FROM {gaps/closures.sql} WHERE NOT @closed_too)
    )
    GROUP BY gap_id
),

examples AS (
    SELECT history, mark.*, LEAD(ronda) OVER (PARTITION BY history, serie ORDER BY ronda, is_seen) AS next_ronda
    FROM {gaps/marks.sql} AS mark
    JOIN (SELECT history, MIN(gap_id) AS gap_id FROM histories GROUP BY history) AS example
        ON example.gap_id = mark.gap_id
),

sightings AS (
    SELECT *, DATE(run_at, 'America/Mexico_City') AS day
    FROM (
        SELECT history, layer, run_id, run_at, origen, formato, is_seen FROM examples
        UNION ALL
        SELECT history, later.layer, later.run_id, later.run_at, origen, formato, TRUE
        FROM examples AS mark
        JOIN {rounds} AS later ON later.layer = mark.layer AND later.serie = mark.serie
        -- Two homes that publish at once give their rounds one number, and neither knows the other's marks.
        WHERE
            is_seen AND later.gap_id IS NULL
            AND later.ronda > mark.ronda AND later.ronda <= COALESCE(next_ronda, 9223372036854775807)
    )
    WHERE TRUE
    QUALIFY LOGICAL_AND(is_seen) OVER (PARTITION BY history, run_id)
),

days AS (
    SELECT
        history,
        MAX(IF(is_run, run_at, NULL)) AS last_seen,
        MAX(run_at) AS last_missed,
        COUNT(DISTINCT IF(is_run, day, NULL)) AS dias,
        -- Passing midnight is not persistence: a run must also see the gap at this time or later.
        TIMESTAMP_ADD(MIN(IF(is_run, run_at, NULL)), INTERVAL @persistence_seconds SECOND) AS persistence_due,
        -- Formats 1 and 2 went by dates alone. A gap that was persistent under them stays so.
        COUNT(DISTINCT IF(is_run AND formato IS NULL, day, NULL)) AS earlier_dias,
        -- A run that a wrong clock dated in the future counts here, because an alert may already have told of the gap.
        MIN(IF(
            origen = 'run' AND nth_day >= @persistence_days
            AND (formato IS NULL OR run_at >= TIMESTAMP_ADD(first_run_at, INTERVAL @persistence_seconds SECOND)),
            run_at,
            NULL
        )) AS lasting_since,
        LOGICAL_OR({is_named_run}) AS is_seen_by_named_run
    FROM (
        SELECT
            *,
            origen = 'run' AND run_at <= {store/latest_plausible.sql} AS is_run,
            MIN(run_at) OVER (PARTITION BY history, origen ORDER BY day) AS first_run_at,
            DENSE_RANK() OVER (PARTITION BY history, origen ORDER BY day) AS nth_day
        FROM sightings
    )
    GROUP BY history
)

SELECT gap_id, days.* EXCEPT (history) FROM histories JOIN days ON days.history = histories.history
