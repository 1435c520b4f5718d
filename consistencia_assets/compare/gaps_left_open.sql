-- For a dry run: the gaps that would be open after it.
SELECT COUNT(*) AS abiertos, COUNT(IF(estado = 'aceptado', 1, NULL)) AS aceptados
FROM (
    SELECT estado
    FROM {open_gaps} AS gap
    WHERE NOT EXISTS (SELECT 1 FROM {looks} AS look WHERE look.gap_id = gap.gap_id AND look.evidencia IS NOT NULL)
    UNION ALL
    SELECT IF(rfc IN UNNEST(@acknowledged), 'aceptado', 'abierto')
    FROM (SELECT rfc, clave, tipo FROM {sighted} EXCEPT DISTINCT SELECT rfc, clave, tipo FROM {open_gaps})
)
