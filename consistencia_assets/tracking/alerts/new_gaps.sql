-- A layer's open gaps that no load in progress explains, and that have never been persistent, which has its own alert.
-- A run stores all its sightings at once, so an alert that came after one of a gap's sightings has told of that gap.
-- Each gap is therefore given with one run that saw it. Unlike a time, a run's id does not depend on any clock.
WITH sighted AS (
    SELECT
        gap_id,
        MIN(run_id) AS any_run,
        MIN(IF(run_id IN UNNEST(@told_runs) OR (@all_were_told AND run_id NOT IN UNNEST(@but_runs)), run_id, NULL))
            AS told_run
    FROM {faltantes_avistamientos}
    WHERE layer = @layer AND diagnostico = 'gap'
    GROUP BY gap_id
)

SELECT
    IF(@by_group, gap.rfc, '') AS rfc,
    COALESCE(told_run, any_run) AS run_id,
    told_run IS NOT NULL AS is_told,
    COUNT(*) AS gaps
FROM {tracking/gaps/states.sql} AS gap
JOIN sighted ON sighted.gap_id = gap.gap_id
WHERE
    gap.closed_at IS NULL
    AND (told_run IS NOT NULL OR NOT gap.aceptado)
    AND gap.persistent_since IS NULL
GROUP BY 1, 2, 3
