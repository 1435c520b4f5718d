-- The dates outside the window at which the log has a uuid of the snapshot, or a suspect's.
SELECT DISTINCT uuid, issuedat
FROM {store/log_rows.sql}
WHERE
    {store/beyond_scan.sql}
    AND uuid IN (SELECT uuid FROM {log_snapshot} UNION ALL SELECT uuid FROM {suspects} WHERE NOT logged)
