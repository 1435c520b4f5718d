-- What is wrong with each key that the run counts, whether or not its row has settled.
WITH counted AS (SELECT * FROM {verdicts} WHERE counts_in_source OR counts_in_target)

SELECT
    {key}, due, IF(target_rows = 0, 'missing', 'surplus') AS kind, CAST(NULL AS STRING) AS column_name,
    CAST(NULL AS STRING) AS expected, CAST(NULL AS STRING) AS found
FROM counted
WHERE source_rows = 0 OR target_rows = 0
UNION ALL
SELECT {key}, due, 'duplicated', NULL, CAST(source_rows AS STRING), CAST(target_rows AS STRING)
FROM counted
WHERE source_rows > 1 OR target_rows > 1
UNION ALL
SELECT {key}, due, 'different', column_name, expected, found
FROM {differences} AS difference
JOIN counted USING ({key})
JOIN {column_names} AS names USING (position)
