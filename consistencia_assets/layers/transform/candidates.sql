-- The ids of either side's window, except those that the model has once and up to date.
WITH ids AS (
    SELECT
        id,
        MAX(logged) = 1 AS logged,
        MAX(due) = 1 AS due,
        MAX(in_window) = 1 AS in_window,
        COUNT(*) - MAX(logged) AS copies,
        DIV(MAX(model_updated), 1000000) < DIV(MAX(log_updated), 1000000) AS out_of_date
    FROM (
        SELECT
            id, 1 AS logged, IF(due, 1, 0) AS due, 0 AS in_window,
            IF(due, UNIX_MICROS(updatedat), NULL) AS log_updated, NULL AS model_updated
        FROM {log_snapshot}
        UNION ALL
        SELECT
            id, 0, 0, IF(in_window AND (@all_rfcs OR rfc IN UNNEST(@rfcs)), 1, 0), NULL, UNIX_MICROS(updatedat)
        FROM {model_snapshot}
    )
    GROUP BY id
)

SELECT id, logged, due, in_window, copies, out_of_date
FROM ids
WHERE (logged OR in_window) AND (NOT logged OR copies != 1 OR out_of_date)
