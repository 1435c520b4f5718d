WITH grouped AS (
    SELECT {key}, COALESCE(MIN(in_source), MIN(in_target)) AS group_name
    FROM (
        SELECT {key}, group_name AS in_source, CAST(NULL AS STRING) AS in_target FROM {source_look}
        UNION ALL
        SELECT {key}, NULL, group_name FROM {target_look}
    )
    WHERE COALESCE(in_source, in_target) IS NOT NULL
    GROUP BY {key}
)

SELECT
    {record_key} AS record_key,
    kind,
    column_name,
    IF(@show_values OR kind != 'different', expected, NULL) AS expected,
    IF(@show_values OR kind != 'different', found, NULL) AS found,
    group_name
FROM {compare/faults.sql} AS fault
LEFT JOIN grouped USING ({key})
WHERE {record_key} NOT IN (SELECT record_key FROM {pending_keys})
UNION ALL
-- Such rows cannot be told apart, so one finding stands for all that have the same part of a key.
SELECT
    IF(@is_composite, {record_key}, NULL), 'no_key', NULL, CAST(source_rows AS STRING),
    CAST(target_rows AS STRING), NULL
FROM {suspects}
WHERE NOT {has_key}
