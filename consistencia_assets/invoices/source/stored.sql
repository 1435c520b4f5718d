-- The log's side of the second look: a row for each key that is looked up and whose id the log has.
-- The log has an id if it has it under any RFC, even in a row without a date. `log_rows` has all its rows of those ids,
-- and `latest` the latest one of each id and RFC.
SELECT keys.id, keys.rfc, COALESCE(logged.in_window, FALSE) AS in_window, TRUE AS due
FROM {{ keys }} AS keys
LEFT JOIN {{ latest }} AS logged ON logged.id = keys.id AND logged.rfc = keys.rfc
WHERE keys.id IN (SELECT id FROM {{ log_rows }} WHERE uuid IS NOT NULL AND rfc IS NOT NULL)
