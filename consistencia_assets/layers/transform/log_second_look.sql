-- The second and last scan of the log, live and with no date filter: the rows of surplus candidates,
-- and those of the window that cannot be compared.
SELECT logged.*
FROM {store/log_rows.sql} AS logged
LEFT JOIN {suspects} AS suspect ON suspect.id = logged.id AND NOT suspect.logged
WHERE suspect.id IS NOT NULL OR {layers/lacks_a_key.sql}
