-- The open gaps that were looked up by key, and that are not among the findings.
SELECT gap.*, look.evidencia AS look_evidencia
FROM {open_gaps} AS gap
JOIN {looks} AS look ON look.gap_id = gap.gap_id
WHERE NOT EXISTS (
    SELECT 1 FROM {sighted} AS found WHERE found.rfc = gap.rfc AND found.clave = gap.clave AND found.tipo = gap.tipo
)
