-- A row for the ledger of closures, for each open gap that a lookup has shown to be over.
-- `looked_up` has the open gaps that were looked up by key and are not among the findings. Its `look_evidencia` says
-- why a gap is over, and `last_missed` is the last time that a run or a lookup found the gap still there.
SELECT gap_id, layer, rfc, clave, look_evidencia AS evidencia
FROM {{ looked_up }}
WHERE
    look_evidencia IS NOT NULL
    -- A run that is published late must not close a gap that was seen after it ran, unless that later sighting is dated
    -- in the future, and so by a wrong clock.
    AND (last_missed <= {{ run.run_at }} OR last_missed > {{ clock.latest_plausible }})
