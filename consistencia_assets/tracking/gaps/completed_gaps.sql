-- A row for each open gap. `columnas_aceptadas` lists the columns that its acknowledgement covers. If format 2 stored
-- the acknowledgement without them, they are taken from `completed`, in which format_2.py has filled them in.
SELECT gap.* REPLACE (COALESCE(gap.columnas_aceptadas, completed.columnas_aceptadas) AS columnas_aceptadas)
FROM {{ open_gaps }} AS gap
LEFT JOIN {{ completed }} AS completed ON completed.gap_id = gap.gap_id
