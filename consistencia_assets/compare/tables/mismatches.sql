-- A row for each thing that is wrong with a key that the run covers, even if its row is not `due` to be judged yet.
-- A key that is `different` has a row for each column. For `duplicated`, expected and found are each side's row count.
-- A key `counts_in_source` if the first pass saw it in the source and it is still in the window there, and likewise
-- for the target. The run covers a key that counts in either side.
WITH covered AS (SELECT * FROM {{ verdicts }} WHERE counts_in_source OR counts_in_target)

SELECT
    {{ key.columns }}, due, IF(target_rows = 0, 'missing', 'surplus') AS kind, CAST(NULL AS STRING) AS column_name,
    CAST(NULL AS STRING) AS expected, CAST(NULL AS STRING) AS found
FROM covered
WHERE source_rows = 0 OR target_rows = 0
UNION ALL
SELECT {{ key.columns }}, due, 'duplicated', NULL, CAST(source_rows AS STRING), CAST(target_rows AS STRING)
FROM covered
WHERE source_rows > 1 OR target_rows > 1
UNION ALL
SELECT {{ key.columns }}, due, 'different', column_name, expected, found
FROM {{ differences }} AS difference
JOIN covered USING ({{ key.columns }})
