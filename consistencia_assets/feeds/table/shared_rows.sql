-- One row, with the number of rows that the source, as `staged_rows`, and the copy's live rows have in common.
-- They are compared as multisets: a row that one side has twice and the other three times counts twice.
SELECT CAST(COALESCE(SUM(LEAST(in_source, in_copy)), 0) AS INT64) AS shared
FROM (
    SELECT COUNT(IF(is_source, 1, NULL)) AS in_source, COUNT(IF(is_source, NULL, 1)) AS in_copy
    FROM (
        SELECT {{ row_hash }} AS row_hash, TRUE AS is_source FROM {{ staged_rows }}
        UNION ALL
        SELECT {{ row_hash }} AS row_hash, FALSE AS is_source FROM {{ live_rows }}
    )
    GROUP BY row_hash
)
