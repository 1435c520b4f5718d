WITH judged AS (SELECT * FROM {verdicts} WHERE due AND (counts_in_source OR counts_in_target)),

keyed AS (
    SELECT
        {key}, IF(is_missing, 'missing', 'surplus') AS kind, CAST(NULL AS STRING) AS column_name,
        CAST(NULL AS STRING) AS expected, CAST(NULL AS STRING) AS found
    FROM judged
    WHERE is_missing OR is_surplus
    UNION ALL
    SELECT {key}, 'duplicated', NULL, CAST(source_rows AS STRING), CAST(target_rows AS STRING)
    FROM judged
    WHERE source_rows > 1 OR target_rows > 1
    UNION ALL
    SELECT {key}, 'different', column_name, expected, found
    FROM {differences} AS difference
    JOIN judged USING ({key})
    JOIN {column_names} AS names USING (position)
),

grouped AS (
    SELECT {key}, COALESCE(MIN(in_source), MIN(in_target)) AS group_name
    FROM (
        SELECT {key}, group_name AS in_source, CAST(NULL AS STRING) AS in_target FROM {source_look}
        UNION ALL
        SELECT {key}, NULL, group_name FROM {target_look}
    )
    WHERE COALESCE(in_source, in_target) IS NOT NULL
    GROUP BY {key}
)

SELECT {record_key} AS record_key, kind, column_name, expected, found, group_name
FROM keyed
LEFT JOIN grouped USING ({key})
UNION ALL
-- Such rows cannot be told apart, so one finding stands for all that have the same part of a key.
SELECT
    IF(@is_composite, {record_key}, NULL), 'no_key', NULL, CAST(source_rows AS STRING), CAST(target_rows AS STRING), NULL
FROM {suspects}
WHERE NOT {has_key}
