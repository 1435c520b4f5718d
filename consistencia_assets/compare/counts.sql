SELECT kind, column_name, COUNT(*) AS n FROM {findings} WHERE kind != 'no_key' GROUP BY kind, column_name
UNION ALL
SELECT 'different', NULL, COUNT(DISTINCT record_key) FROM {findings} WHERE kind = 'different'
UNION ALL
SELECT 'no_key', NULL, CAST(COALESCE(SUM(source_rows + target_rows), 0) AS INT64) FROM {suspects} WHERE NOT {has_key}
UNION ALL
SELECT 'pending', NULL, COUNT(*)
FROM {verdicts}
WHERE NOT due AND (counts_in_source OR counts_in_target) AND (is_unlike OR source_rows != 1 OR target_rows != 1)
ORDER BY n DESC, column_name
