-- Counts the open gaps of one layer that could make up a mass loss, and says which of them an alert has reported.
-- A row is a group (`rfc`), a run that saw those gaps, whether they were reported, and their number.
-- `by_group` is false for a layer whose groups an alert may not name, and its group is then ''.
-- `states` has a row for each gap, as gaps/states.sql describes.
-- It leaves out gaps that a write in progress may explain, and gaps that have been persistent, which have their own
-- alert. It also leaves out an acknowledged gap, unless an alert has reported it: the run of a reported gap must stay
-- among the `alerted_runs`, or the gap would be reported again when its acknowledgement ends.
--
-- Alerts remember the gaps that they reported as a few run ids, `alerted_runs`. A run stores all its sightings at once,
-- so an alert that counted one of them has counted them all. Unlike a time, a run's id does not depend on any clock.

-- For each gap, one run that saw it, and one that saw it and has been reported, if there is such a run.
WITH seen AS (
    SELECT
        gap_id,
        MIN(run_id) AS any_run,
        {% if alerted_runs is none %}
        -- Formats 1 and 2 did not store those ids. So every run is taken to have been reported, except `new_runs`,
        -- which alerts have not read yet.
        MIN(IF(run_id NOT IN UNNEST({{ new_runs }}), run_id, NULL)) AS alerted_run
        {% else %}
        MIN(IF(run_id IN UNNEST({{ alerted_runs }}), run_id, NULL)) AS alerted_run
        {% endif %}
    FROM {{ sightings }}
    -- The diagnosis 'gap' means that no write in progress can explain the gap.
    WHERE layer = {{ layer }} AND diagnostico = 'gap'
    GROUP BY gap_id
)

SELECT
    IF({{ by_group }}, gap.rfc, '') AS rfc,
    COALESCE(alerted_run, any_run) AS run_id,
    alerted_run IS NOT NULL AS is_alerted,
    COUNT(*) AS gaps
FROM {{ states }} AS gap
JOIN seen ON seen.gap_id = gap.gap_id
WHERE
    gap.closed_at IS NULL
    AND (alerted_run IS NOT NULL OR NOT gap.aceptado)
    AND gap.persistent_since IS NULL
GROUP BY 1, 2, 3
