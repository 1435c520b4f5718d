-- The keys of open gaps that have a fault now, perhaps another: a missing row may arrive wrong, and a wrong or
-- doubled one may be deleted from one side alone.
WITH due_gaps AS (
    SELECT {key}, gap.clave AS record_key, NULLIF(gap.rfc, '') AS group_name, tipo, source_rows, target_rows
    FROM {gaps} AS gap
    JOIN {verdicts} AS verdict USING ({key})
    WHERE due
)

SELECT record_key, 'different' AS kind, column_name, group_name
FROM due_gaps
JOIN {differences} AS difference USING ({key})
JOIN {column_names} AS names USING (position)
UNION ALL
SELECT record_key, 'duplicated', NULL, group_name FROM due_gaps WHERE source_rows > 1 OR target_rows > 1
UNION ALL
SELECT record_key, IF(target_rows = 0, 'missing', 'surplus'), NULL, group_name
FROM due_gaps
WHERE
    (source_rows > 0 AND target_rows = 0 AND tipo != 'faltante')
    OR (source_rows = 0 AND target_rows > 0 AND tipo != 'excedente')
