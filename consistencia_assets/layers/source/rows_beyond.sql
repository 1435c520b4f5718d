-- The dates outside the window at which the log has an id of the snapshot, or one that is sought.
SELECT DISTINCT id, issuedat
FROM {store/log_rows.sql}
WHERE
    {store/beyond_scan.sql}
    AND id IN (SELECT id FROM {warehouse_ids} UNION ALL SELECT id FROM {layers/listing/sought.sql})
