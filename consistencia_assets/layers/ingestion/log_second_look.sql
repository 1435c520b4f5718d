-- The second and last scan of the log, live and with no date filter. It takes every row of a
-- suspect's uuid, the rows outside the window of any other uuid of the snapshot, and the rows of
-- the window that cannot be compared.
SELECT *
FROM {store/log_rows.sql} AS logged
WHERE
    uuid IN (SELECT uuid FROM {suspects})
    OR IF(issuedat < @window_lower OR issuedat >= @window_end, uuid, NULL) IN (SELECT uuid FROM {log_snapshot})
    OR {layers/lacks_a_key.sql}
