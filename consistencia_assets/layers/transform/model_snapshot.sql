-- At any date: an id that the model dates outside the window is not missing.
SELECT id, rfc, updatedat, COALESCE(issuedat >= @window_lower AND issuedat < @window_end, FALSE) AS in_window
FROM {layers/transform/model_rows.sql}
WHERE id IS NOT NULL AND rfc IS NOT NULL
