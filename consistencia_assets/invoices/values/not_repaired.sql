-- The key of each open gap for a wrong value ('diferente') that has not been shown to be repaired.
-- It is repaired only if both sides' values were read (`pairs`) and do not differ, and if the columns that were wrong
-- (`columnas`) are all still compared. `compared_lists` has those values of `columnas` that name only such columns.
SELECT {{ key.columns }} FROM {{ open_gaps }} WHERE tipo = 'diferente'
EXCEPT DISTINCT
SELECT {{ key.columns }}
FROM {{ open_gaps }} AS gap
JOIN (
    SELECT {{ key.columns }} FROM {{ pairs }} EXCEPT DISTINCT SELECT {{ key.columns }} FROM {{ differences }}
) AS equal USING ({{ key.columns }})
WHERE gap.columnas IN UNNEST({{ compared_lists }})
