-- A row for each side and error, with how many of these records have it.
-- `safe_error` is the text that alerts may show. It is the error itself, which only names the keys that a record lacks.
SELECT source, error, error AS safe_error, COUNT(*) AS records
FROM {{ records }}
GROUP BY source, error
ORDER BY records DESC, source, error
