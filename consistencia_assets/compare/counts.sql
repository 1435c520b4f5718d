-- The keys of each kind of finding and of each column, and then the keys and rows of each outcome.
SELECT kind, column_name, CAST(NULL AS STRING) AS outcome, COUNT(*) AS keys, 0 AS source_rows, 0 AS target_rows
FROM {findings}
WHERE kind != 'no_key'
GROUP BY kind, column_name
UNION ALL
SELECT 'different', NULL, NULL, COUNT(DISTINCT record_key), 0, 0 FROM {findings} WHERE kind = 'different'
UNION ALL
SELECT NULL, NULL, outcome, COUNT(*), CAST(SUM(source_rows) AS INT64), CAST(SUM(target_rows) AS INT64)
FROM {compare/outcomes.sql}
WHERE outcome IS NOT NULL
GROUP BY outcome
ORDER BY keys DESC, column_name
