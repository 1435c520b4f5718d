-- From the live log: every row of a suspect's uuid or of one with rows outside the window, and the rows of
-- the window that cannot be compared.
SELECT * EXCEPT (bare_issuedat)
FROM {store/log_rows.sql} AS logged
WHERE
    {store/in_scan_or_undated.sql}
    AND (uuid IN (SELECT uuid FROM {suspects} UNION ALL SELECT uuid FROM {rows_beyond}) OR {layers/lacks_a_key.sql})
