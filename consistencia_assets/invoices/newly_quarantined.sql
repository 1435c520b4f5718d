SELECT source, error, COUNT(*) AS records
FROM {newly_set_aside}
GROUP BY source, error
ORDER BY records DESC, source, error
