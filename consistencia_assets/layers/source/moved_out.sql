-- The ids of the snapshot whose latest row of all is issued outside the window.
SELECT ours.rfc, ours.id
FROM {warehouse_ids} AS ours
JOIN (
    SELECT rfc, id
    FROM {log_second_look}
    WHERE uuid IS NOT NULL AND issuedat IS NOT NULL
    QUALIFY {layers/source/latest_row.sql} AND (issuedat < @window_lower OR issuedat >= @window_end)
) AS latest ON latest.rfc = ours.rfc AND latest.id = ours.id
