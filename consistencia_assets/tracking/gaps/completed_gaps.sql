-- A row for each open gap. If the gap's acknowledgement named no columns, it now has those of the row in `completed`.
SELECT gap.* REPLACE (COALESCE(gap.columnas_aceptadas, completed.columnas_aceptadas) AS columnas_aceptadas)
FROM {{ open_gaps }} AS gap
LEFT JOIN {{ completed }} AS completed ON completed.gap_id = gap.gap_id
