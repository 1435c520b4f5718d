-- A condition on a row called `logged`: it belongs to the window, and cannot be compared.
(
    logged.uuid IS NULL OR logged.rfc IS NULL OR logged.issuedat IS NULL
    OR (logged.id IS NULL AND @layer != 'ingestion')
)
AND COALESCE(logged.issuedat, logged.load_dts) >= @window_lower
AND COALESCE(logged.issuedat, logged.load_dts) < @window_end
