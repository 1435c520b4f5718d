SELECT gap_id, layer, rfc, clave, look_evidencia AS evidencia
FROM {tracking/gaps/not_sighted.sql}
WHERE
    look_evidencia IS NOT NULL
    -- Findings that are published late say nothing of a gap that was seen after them.
    AND (last_missed <= @run_at OR last_missed > {warehouse/latest_plausible.sql})
