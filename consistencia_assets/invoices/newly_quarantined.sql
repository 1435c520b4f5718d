-- These errors are our own words, which say which keys a record lacks.
SELECT source, error, error AS safe_error, COUNT(*) AS records
FROM {newly_set_aside}
GROUP BY source, error
ORDER BY records DESC, source, error
