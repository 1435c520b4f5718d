-- An id that the model dates outside the window is not missing.
SELECT id, rfc, updatedat, COALESCE(issuedat >= @window_lower AND issuedat < @window_end, FALSE) AS in_window
FROM {layers/transform/model_rows.sql}
WHERE
    {store/in_scan_or_undated.sql} AND id IS NOT NULL AND rfc IS NOT NULL
    AND ((issuedat >= @window_lower AND issuedat < @window_end) OR id IN (SELECT id FROM {model_beyond}))
