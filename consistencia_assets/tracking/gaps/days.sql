-- A row for each gap: when it was last seen, on how many dates (`dias`), and since when it has been persistent.
--
-- The ledgers do not have a row for each time that a run saw a gap, since they would then grow with every run. Instead:
--   * A series (`serie`) is a layer's runs of one kind, such as its daily runs.
--   * A round is one run of a series. Its number (`ronda`) gives the order of storing, whatever the clock said.
--   * A mark says that a run saw one gap, or that it has stopped seeing it. marks.sql lists them.
--   * A row of the ledger of rounds whose `gap_id` is NULL says that its round saw again every gap whose last mark in
--     the series says "seen".
-- This query turns that back into the runs that saw each gap, and then counts their dates.
--
-- A mark's `origen` is 'run', or 'look' for a lookup outside a run. A time after `clock.latest_plausible` is in the
-- future, so it was stored under a wrong clock. `is_named_run` is a condition that picks the runs which the caller asks
-- about, as `investigate` does about each layer's last run.

-- Gaps that have the same marks were seen by the same runs. `history` is a fingerprint of a gap's marks, so that the
-- work below is done once for each distinct history, and not for each of the many gaps of one loss.
WITH histories AS (
    SELECT gap_id, BIT_XOR(DISTINCT FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(mark)))) AS history
    FROM (
        SELECT
            gap_id,
            CONCAT(
                layer, ' ', run_id, ' ', CAST(UNIX_MICROS(run_at) AS STRING), IF(is_seen, '+', '-'),
                CAST(COALESCE(ronda, 0) AS STRING), ' ', COALESCE(serie, '')
            ) AS mark
        FROM {{ marks }}
        {% if not closed_too %}
        WHERE gap_id NOT IN (SELECT gap_id FROM {{ closures }})
        {% endif %}
    )
    GROUP BY gap_id
),

-- The marks of one gap of each history. A mark holds until `next_ronda`, the round of the next mark in its series, or
-- the greatest INT64 if there is none. A gap that is still seen at `lasted_at` has lasted long enough to be persistent.
examples AS (
    SELECT
        history,
        mark.*,
        LEAD(ronda, 1, 9223372036854775807) OVER (PARTITION BY history, serie ORDER BY ronda, is_seen) AS next_ronda,
        TIMESTAMP_ADD(run_at, INTERVAL {{ rules.persistence_seconds }} SECOND) AS lasted_at
    FROM {{ marks }} AS mark
    JOIN (SELECT history, MIN(gap_id) AS gap_id FROM histories GROUP BY history) AS example
        ON example.gap_id = mark.gap_id
),

-- A row for each round, with its neighbours in the series. A round is routine if it follows another of the same date,
-- and a later one follows it. It then adds no date, and is neither the first nor the last to see a gap. Leaving such
-- rounds out makes an hourly schedule nearly as cheap as a daily one. A run that the caller has named is never routine.
rounds AS (
    SELECT
        *,
        COALESCE(
            day_before = day AND run_at BETWEEN run_before AND run_after
            AND run_after <= {{ clock.latest_plausible }} AND NOT {{ is_named_run }},
            FALSE
        ) AS is_routine
    FROM (
        SELECT
            layer, serie, ronda, run_id, run_at, dia AS day, LAG(dia) OVER in_turn AS day_before,
            LAG(ronda) OVER in_turn AS ronda_before, LAG(run_at) OVER in_turn AS run_before,
            LEAD(ronda) OVER in_turn AS ronda_after, LEAD(run_at) OVER in_turn AS run_after
        FROM {{ rounds }}
        WHERE gap_id IS NULL
        WINDOW in_turn AS (PARTITION BY layer, serie ORDER BY ronda, run_id)
    )
),

-- The runs and lookups that saw each history: those that made its marks, and the rounds for which a mark "seen" holds.
sightings AS (
    SELECT *
    FROM (
        SELECT history, layer, run_id, run_at, day, origen, formato, is_seen
        FROM examples
        UNION ALL
        SELECT history, later.layer, later.run_id, later.run_at, later.day, origen, formato, TRUE
        FROM examples AS mark
        JOIN rounds AS later ON later.layer = mark.layer AND later.serie = mark.serie
        WHERE
            -- The round numbered `next_ronda` is included, because two machines that publish at once give their rounds
            -- the same number, and the mark of one says nothing about the other.
            is_seen AND later.ronda > mark.ronda AND later.ronda <= next_ronda
            -- A routine round is left out only if the mark also holds for both its neighbours, and the gap had lasted
            -- long enough by the one before. Otherwise it may be the very run that made the gap persistent.
            AND NOT (is_routine AND ronda_before > mark.ronda AND run_before >= lasted_at AND ronda_after < next_ronda)
    )
    -- A run that made a mark "not seen" did not see the gap, so the row that its round gave it above is dropped too.
    WHERE TRUE
    QUALIFY LOGICAL_AND(is_seen) OVER (PARTITION BY history, run_id)
),

-- `is_run` is false for a lookup, and for a run that is dated in the future. Neither adds to a gap's age.
days AS (
    SELECT
        history,
        MAX(IF(is_run, run_at, NULL)) AS last_seen,
        -- The last time that anything, a lookup too, found the key still missing or wrong.
        MAX(run_at) AS last_missed,
        COUNT(DISTINCT IF(is_run, day, NULL)) AS dias,
        -- Passing midnight is not persistence: a run must also see the gap at this time or later.
        TIMESTAMP_ADD(MIN(IF(is_run, run_at, NULL)), INTERVAL {{ rules.persistence_seconds }} SECOND) AS persistence_due,
        -- Formats 1 and 2, whose rows have no `formato`, went by dates alone. A gap that was persistent then stays so.
        COUNT(DISTINCT IF(is_run AND formato IS NULL, day, NULL)) AS earlier_dias,
        -- The first run by which the gap had been seen on enough dates and for long enough. A run that is dated in the
        -- future counts here, because it may already have sent an alert about the gap.
        MIN(IF(
            origen = 'run' AND nth_day >= {{ rules.persistence_days }}
            AND (
                formato IS NULL
                OR run_at >= TIMESTAMP_ADD(first_run_at, INTERVAL {{ rules.persistence_seconds }} SECOND)
            ),
            run_at,
            NULL
        )) AS lasting_since,
        LOGICAL_OR({{ is_named_run }}) AS is_seen_by_named_run
    FROM (
        SELECT
            *,
            origen = 'run' AND run_at <= {{ clock.latest_plausible }} AS is_run,
            MIN(run_at) OVER (PARTITION BY history, origen ORDER BY day) AS first_run_at,
            DENSE_RANK() OVER (PARTITION BY history, origen ORDER BY day) AS nth_day
        FROM sightings
    )
    GROUP BY history
)

SELECT gap_id, days.* EXCEPT (history) FROM histories JOIN days ON days.history = histories.history
