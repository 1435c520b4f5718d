SELECT gap_id, id
FROM {open_gaps} AS gap
WHERE NOT EXISTS (SELECT 1 FROM {missing} AS lost WHERE lost.rfc = gap.rfc AND lost.clave = gap.clave)
