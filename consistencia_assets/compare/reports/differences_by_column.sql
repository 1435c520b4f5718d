-- A row for each column that differs: how many of its differences are of each plain kind.
-- `times` names the columns that are compared as times. A `shift` is how many microseconds later the target's time is.
WITH differences AS (
    SELECT
        column_name, expected, found,
        REGEXP_REPLACE(expected, r'[\s\pZ]', '') AS expected_bare,
        REGEXP_REPLACE(found, r'[\s\pZ]', '') AS found_bare,
        IF(
            column_name IN UNNEST({{ times }}) AND REGEXP_CONTAINS(expected || found, r'^\d') AND NOT ENDS_WITH(found, 'infinity'),
            UNIX_MICROS(SAFE_CAST(found AS TIMESTAMP)) - UNIX_MICROS(SAFE_CAST(expected AS TIMESTAMP)),
            NULL
        ) AS shift
    FROM {{ findings }}
    WHERE kind = 'different'
)
SELECT
    column_name,
    COUNT(*) AS keys,
    COUNT(IF(LOWER(expected) = LOWER(found), 1, NULL)) AS only_case,
    COUNT(IF(expected_bare = found_bare, 1, NULL)) AS only_spaces,
    COUNT(IF(LOWER(expected_bare) = LOWER(found_bare), 1, NULL)) AS only_case_or_spaces,
    COUNT(*) - COUNT(found) AS lost,
    COUNT(shift) AS shifted,
    MIN(shift) AS least_shift,
    MAX(shift) AS most_shift
FROM differences
GROUP BY column_name
ORDER BY keys DESC, column_name
