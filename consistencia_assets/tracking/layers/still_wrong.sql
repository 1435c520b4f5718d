-- A row for each thing that is wrong now with the key of an open gap, at any date.
-- That may be something other than what opened the gap. A missing row may arrive with a wrong value, and a wrong or
-- duplicated row may be deleted from only one side. A gap's `tipo` is faltante if it is missing, excedente if surplus.
WITH due_gaps AS (
    -- The ledger keeps a gap's key in `clave` and its group in `rfc`, where '' means that it has no group.
    SELECT {{ key.columns }}, gap.clave AS record_key, NULLIF(gap.rfc, '') AS group_name, tipo, source_rows, target_rows
    FROM {{ gaps }} AS gap
    JOIN {{ verdicts }} AS verdict USING ({{ key.columns }})
    -- A key that changed too recently is not yet `due`, and is not judged.
    WHERE due
)

SELECT record_key, 'different' AS kind, column_name, group_name
FROM due_gaps
JOIN {{ differences }} AS difference USING ({{ key.columns }})
UNION ALL
SELECT record_key, 'duplicated', NULL, group_name FROM due_gaps WHERE source_rows > 1 OR target_rows > 1
UNION ALL
-- A gap that is still missing, or still surplus, needs no row: it stays open because no evidence closes it.
SELECT record_key, IF(target_rows = 0, 'missing', 'surplus'), NULL, group_name
FROM due_gaps
WHERE
    (source_rows > 0 AND target_rows = 0 AND tipo != 'faltante')
    OR (source_rows = 0 AND target_rows > 0 AND tipo != 'excedente')
