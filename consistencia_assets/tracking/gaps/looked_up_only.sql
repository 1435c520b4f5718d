-- A row for each open gap that was looked up by key and is not among the findings (`seen`), as when it is outside the
-- run's window or has been repaired. `look_evidencia` says why the gap is over, and is NULL if the gap is still there.
SELECT gap.*, looked_up.evidencia AS look_evidencia
FROM {{ open_gaps }} AS gap
JOIN {{ lookups }} AS looked_up ON looked_up.gap_id = gap.gap_id
WHERE NOT EXISTS (
    SELECT 1 FROM {{ seen }} AS found WHERE found.rfc = gap.rfc AND found.clave = gap.clave AND found.tipo = gap.tipo
)
