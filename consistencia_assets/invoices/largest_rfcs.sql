SELECT rfc, COUNT(*) AS records
FROM {snapshot}
GROUP BY rfc
ORDER BY records DESC, rfc
LIMIT 10
