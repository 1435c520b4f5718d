-- A condition on a row called `logged`: it cannot be compared, and may belong to the window.
(
    logged.uuid IS NULL OR logged.rfc IS NULL OR logged.issuedat IS NULL
    OR (logged.id IS NULL AND @layer != 'ingestion')
)
AND COALESCE(logged.issuedat, logged.load_dts, @window_lower) >= @window_lower
AND COALESCE(logged.issuedat, logged.load_dts, @window_lower) < @window_end
