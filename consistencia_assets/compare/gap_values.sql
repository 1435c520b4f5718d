SELECT
    gap.layer, gap.clave, gap.tipo, found.column_name, found.expected, found.found, NULLIF(gap.rfc, '') AS group_name,
    gap.first_seen, gap.dias, gap.estado
FROM {gaps/investigated.sql} AS gap
LEFT JOIN {found} AS found
    ON found.comparison = gap.layer AND found.record_key = gap.clave
    AND found.kind = CASE gap.tipo WHEN 'diferente' THEN 'different' WHEN 'duplicado' THEN 'duplicated' END
