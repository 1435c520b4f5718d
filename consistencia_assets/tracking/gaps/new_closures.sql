-- A row for the ledger of closures, for each open gap that a lookup has shown to be over.
-- `looked_up` is the result of looked_up_only.sql.
SELECT gap_id, layer, rfc, clave, look_evidencia AS evidencia
FROM {{ looked_up }}
WHERE
    look_evidencia IS NOT NULL
    -- A run that is published late must not close a gap that was seen after it ran, unless that later sighting is dated
    -- in the future, and so by a wrong clock.
    AND (last_missed <= {{ run.run_at }} OR last_missed > {{ clock.latest_plausible }})
