-- The log's side at the second look. It has an id if it has it under any RFC, even without a date.
SELECT sought.id, sought.rfc, COALESCE(logged.in_window, FALSE) AS in_window, TRUE AS due, 0 AS signature
FROM {sought} AS sought
LEFT JOIN {latest} AS logged ON logged.id = sought.id AND logged.rfc = sought.rfc
WHERE sought.id IN (SELECT id FROM {log_look} WHERE uuid IS NOT NULL AND rfc IS NOT NULL)
