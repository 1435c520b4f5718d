-- One row for each sender and error among the rejected `records`, with their number, the most frequent first.
-- The records are the files and rows that go to the quarantine.
-- The line number is removed from each error, so that a file's rows that fail in the same way are counted together.
-- After twenty errors, the rest share one row.
-- `error` names the file. `safe_error` quotes nothing from the mail, so it may go to an alert.
SELECT
    source,
    IF(place <= 20, sender, NULL) AS sender,
    IF(place <= 20, error, 'other errors') AS error,
    IF(place <= 20, safe_error, 'other errors') AS safe_error,
    CAST(SUM(n) AS INT64) AS records
FROM (
    SELECT *, ROW_NUMBER() OVER (ORDER BY n DESC, error, sender) AS place
    FROM (
        SELECT
            source,
            JSON_VALUE(record, '$._from') AS sender,
            REGEXP_REPLACE(error, r', line \d+:', ':') AS error,
            REGEXP_REPLACE(JSON_VALUE(record, '$._safe_error'), r', line \d+:', ':') AS safe_error,
            COUNT(*) AS n
        FROM {{ records }}
        GROUP BY 1, 2, 3, 4
    )
)
GROUP BY 1, 2, 3, 4
ORDER BY MIN(place)
