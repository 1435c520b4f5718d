-- The dates outside the window at which the model has an id of either side's window.
SELECT DISTINCT id, issuedat
FROM {layers/transform/model_rows.sql}
WHERE
    {store/beyond_scan.sql}
    AND id IN (
        SELECT id FROM {log_snapshot}
        UNION ALL
        SELECT id FROM {layers/transform/model_rows.sql} WHERE {store/in_scan.sql}
    )
