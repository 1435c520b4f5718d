-- A row for each mark. A mark is what a run or a lookup stored about one gap: either that it saw the gap, which is a
-- row of the sightings, or that its series of runs has stopped seeing the gap, which is a row of the rounds that names
-- a gap. A series (`serie`) is a layer's runs of one kind, and `ronda` numbers the runs in the order of storing.
-- Only runs store rounds, and only since format 3, so such a mark has the origin 'run' and the format 3.
-- `day` is the run's date in the time zone that the project had then, so a change of `timezone` takes no day from a gap.
-- Formats 1 and 2 stored no date, and counted days in Mexico City whatever the zone was.
SELECT
    gap_id, layer, run_id, run_at, COALESCE(dia, DATE(run_at, 'America/Mexico_City')) AS day, origen, formato, serie,
    ronda, TRUE AS is_seen
FROM {{ sightings }}
UNION ALL
SELECT gap_id, layer, run_id, run_at, dia, 'run', 3, serie, ronda, FALSE
FROM {{ rounds }}
WHERE gap_id IS NOT NULL
