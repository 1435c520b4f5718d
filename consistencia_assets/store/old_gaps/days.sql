-- For each gap, when and on how many dates it was seen. A sighting stands for the later rounds of its series too, up to
-- the gap's next mark there. Gaps that have the same marks were seen by the same runs, so only one gap of each such
-- history is joined to the rounds.
WITH histories AS (
    SELECT gap_id, BIT_XOR(DISTINCT FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(mark)))) AS history
    FROM (
        SELECT
            gap_id,
            CONCAT(
                layer, ' ', run_id, ' ', CAST(UNIX_MICROS(run_at) AS STRING), IF(is_seen, '+', '-'),
                CAST(COALESCE(ronda, 0) AS STRING), ' ', COALESCE(serie, '')
            ) AS mark
        FROM {tracking/gaps/marks.sql}
        WHERE gap_id NOT IN (SELECT gap_id FROM {tracking/gaps/closures.sql} WHERE NOT @closed_too)
    )
    GROUP BY gap_id
),

examples AS (
    SELECT
        history,
        mark.*,
        LEAD(ronda, 1, 9223372036854775807) OVER (PARTITION BY history, serie ORDER BY ronda, is_seen) AS next_ronda,
        TIMESTAMP_ADD(run_at, INTERVAL @persistence_seconds SECOND) AS lasted_at
    FROM {tracking/gaps/marks.sql} AS mark
    JOIN (SELECT history, MIN(gap_id) AS gap_id FROM histories GROUP BY history) AS example
        ON example.gap_id = mark.gap_id
),

-- A round is routine if it follows another of the same date, and a later one follows it. It then adds no date, and is
-- neither the first nor the last. Leaving such rounds out makes an hourly schedule nearly as cheap as a daily one.
rounds AS (
    SELECT
        *,
        COALESCE(
            DATE(run_before, 'America/Mexico_City') = day AND run_at BETWEEN run_before AND run_after
            AND run_after <= {warehouse/latest_plausible.sql} AND NOT {is_named_run},
            FALSE
        ) AS is_routine
    FROM (
        SELECT
            layer, serie, ronda, run_id, run_at, DATE(run_at, 'America/Mexico_City') AS day,
            LAG(ronda) OVER in_turn AS ronda_before, LAG(run_at) OVER in_turn AS run_before,
            LEAD(ronda) OVER in_turn AS ronda_after, LEAD(run_at) OVER in_turn AS run_after
        FROM {rounds}
        WHERE gap_id IS NULL
        WINDOW in_turn AS (PARTITION BY layer, serie ORDER BY ronda, run_id)
    )
),

sightings AS (
    SELECT *
    FROM (
        SELECT history, layer, run_id, run_at, DATE(run_at, 'America/Mexico_City') AS day, origen, formato, is_seen
        FROM examples
        UNION ALL
        SELECT history, later.layer, later.run_id, later.run_at, day, origen, formato, TRUE
        FROM examples AS mark
        JOIN rounds AS later ON later.layer = mark.layer AND later.serie = mark.serie
        WHERE
            -- Two homes that publish at once give their rounds one number, and neither knows the other's marks.
            is_seen AND later.ronda > mark.ronda AND later.ronda <= next_ronda
            AND NOT (is_routine AND ronda_before > mark.ronda AND run_before >= lasted_at AND ronda_after < next_ronda)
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
            origen = 'run' AND run_at <= {warehouse/latest_plausible.sql} AS is_run,
            MIN(run_at) OVER (PARTITION BY history, origen ORDER BY day) AS first_run_at,
            DENSE_RANK() OVER (PARTITION BY history, origen ORDER BY day) AS nth_day
        FROM sightings
    )
    GROUP BY history
)

SELECT gap_id, days.* EXCEPT (history) FROM histories JOIN days ON days.history = histories.history
