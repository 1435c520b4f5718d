-- The second and last scan of the log, live and with no date filter: the rows of the ids sought, and
-- those of the window that cannot be compared.
SELECT logged.*
FROM {store/log_rows.sql} AS logged
LEFT JOIN (SELECT DISTINCT id FROM {layers/listing/sought.sql}) AS sought ON sought.id = logged.id
WHERE sought.id IS NOT NULL OR {layers/lacks_a_key.sql}
