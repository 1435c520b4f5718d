-- From the live log: every row of an id that is sought or has rows outside the window, and the rows of the
-- window that cannot be compared.
SELECT * EXCEPT (bare_issuedat)
FROM {store/log_rows.sql} AS logged
WHERE
    {store/in_scan_or_undated.sql}
    AND (
        id IN (SELECT id FROM {layers/listing/sought.sql} UNION ALL SELECT id FROM {rows_beyond})
        OR {layers/lacks_a_key.sql}
    )
