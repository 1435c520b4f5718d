-- `looks` has what a look by id showed for each gap. `evidencia` is NULL where it is still missing.
SELECT gap.gap_id, gap.layer, gap.rfc, gap.clave, look.evidencia
FROM {open_gaps} AS gap
JOIN {looks} AS look ON look.gap_id = gap.gap_id
WHERE
    look.evidencia IS NOT NULL
    -- Findings that are published late say nothing of a gap that was seen after them.
    AND (gap.last_missed <= @run_at OR gap.last_missed > {store/latest_plausible.sql})
    AND NOT EXISTS (SELECT 1 FROM {missing} AS lost WHERE lost.rfc = gap.rfc AND lost.clave = gap.clave)
