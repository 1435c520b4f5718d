-- The log's side of the second look: a row for each key that is looked up and whose id the log has.
-- An id counts as in the log if any of its rows has a uuid and an RFC, even another RFC, and even without a date.
-- `log_rows` has all the log's rows of those ids, and `latest` the latest one of each id and RFC.
SELECT keys.id, keys.rfc, COALESCE(logged.in_window, FALSE) AS in_window, TRUE AS due
FROM {{ keys }} AS keys
LEFT JOIN {{ latest }} AS logged ON logged.id = keys.id AND logged.rfc = keys.rfc
WHERE keys.id IN (SELECT id FROM {{ log_rows }} WHERE uuid IS NOT NULL AND rfc IS NOT NULL)
