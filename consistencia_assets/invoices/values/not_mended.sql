-- Being there is no evidence: a wrong value is mended only where a look has found the right one.
SELECT {key} FROM {open_gaps} WHERE tipo = 'diferente'
EXCEPT DISTINCT
SELECT {key}
FROM {open_gaps} AS gap
JOIN (SELECT {key} FROM {value_pairs} EXCEPT DISTINCT SELECT {key} FROM {differences}) AS equal USING ({key})
WHERE gap.columnas IN UNNEST(@covered)
