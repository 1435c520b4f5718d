-- The open gaps that are not in the sink, and that this run did not see in the log either.
SELECT gap.gap_id, gap.rfc, gap.clave, gap.issuedat
FROM {open_gaps} AS gap
JOIN {looks} AS look ON look.gap_id = gap.gap_id
WHERE
    look.evidencia IS NULL
    AND NOT EXISTS (SELECT 1 FROM {missing} AS lost WHERE lost.rfc = gap.rfc AND lost.clave = gap.clave)
