-- What each key that was sought turns out to be. It is a finding only where the first read had it too, so that
-- the findings are among the rows that the run counts.
WITH looked AS (
    SELECT {key}, 's' AS side, in_window, due, signature FROM {source}
    UNION ALL
    SELECT {key}, 't', in_window, due, signature FROM {target}
    UNION ALL
    SELECT {key}, 'sought s', listed_in_source, TRUE, NULL FROM {sought}
    UNION ALL
    SELECT {key}, 'sought t', listed_in_target, TRUE, NULL FROM {sought}
),

keys AS (
    SELECT
        {key},
        COUNT(IF(side = 's', 1, NULL)) AS source_rows,
        COUNT(IF(side = 't', 1, NULL)) AS target_rows,
        LOGICAL_OR(side = 's' AND in_window) AND LOGICAL_OR(side = 'sought s' AND in_window) AS counts_in_source,
        LOGICAL_OR(side = 't' AND in_window) AND LOGICAL_OR(side = 'sought t' AND in_window) AS counts_in_target,
        LOGICAL_AND(due) AS due,
        MAX(IF(side = 's', signature, NULL)) AS expected,
        MAX(IF(side = 't', signature, NULL)) AS found
    FROM looked
    GROUP BY {key}
    HAVING LOGICAL_OR(side = 'sought s')
)

SELECT
    {key},
    source_rows,
    target_rows,
    counts_in_source,
    counts_in_target,
    due,
    due AND counts_in_source AND target_rows = 0 AS is_missing,
    due AND counts_in_target AND source_rows = 0 AS is_surplus,
    COALESCE({unlike}, FALSE) AS is_unlike
FROM keys
