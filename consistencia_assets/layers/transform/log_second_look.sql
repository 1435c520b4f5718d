-- From the live log: every row of a surplus candidate or of an id with rows outside the window, and the
-- rows of the window that cannot be compared.
SELECT * EXCEPT (bare_issuedat)
FROM {store/log_rows.sql} AS logged
WHERE
    {store/in_scan_or_undated.sql}
    AND (
        id IN (SELECT id FROM {candidates} WHERE NOT logged UNION ALL SELECT id FROM {rows_beyond})
        OR {layers/lacks_a_key.sql}
    )
