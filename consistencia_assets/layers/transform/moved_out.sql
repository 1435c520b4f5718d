-- The ids of the snapshot whose latest row of all is issued outside the window.
SELECT id, rfc, due
FROM {log_snapshot}
WHERE id IN (
    SELECT id
    FROM {log_second_look}
    WHERE uuid IS NOT NULL AND rfc IS NOT NULL AND issuedat IS NOT NULL
    QUALIFY {layers/transform/latest_row.sql} AND (issuedat < @window_lower OR issuedat >= @window_end)
)
