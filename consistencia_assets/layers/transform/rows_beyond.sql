-- The dates outside the window at which the log has an id of the snapshot, or a surplus candidate.
SELECT DISTINCT id, issuedat
FROM {store/log_rows.sql}
WHERE
    {store/beyond_scan.sql}
    AND id IN (SELECT id FROM {log_snapshot} UNION ALL SELECT id FROM {candidates} WHERE NOT logged)
