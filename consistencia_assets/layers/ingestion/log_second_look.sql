-- The second and last scan of the log, live and with no date filter. It takes every row of a
-- suspect's uuid, the rows outside the window of any other uuid of the snapshot, and the rows of
-- the window that cannot be compared.
WITH wanted AS (
    SELECT uuid, MAX(suspect) = 1 AS suspect
    FROM (
        SELECT uuid, 1 AS suspect FROM {suspects}
        UNION ALL
        SELECT uuid, 0 FROM {log_snapshot}
    )
    GROUP BY uuid
)

SELECT logged.*
FROM {store/log_rows.sql} AS logged
LEFT JOIN wanted ON wanted.uuid = logged.uuid
WHERE
    wanted.suspect
    OR (wanted.uuid IS NOT NULL AND (logged.issuedat < @window_lower OR logged.issuedat >= @window_end))
    OR {layers/lacks_a_key.sql}
