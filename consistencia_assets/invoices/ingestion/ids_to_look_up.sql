-- Each spelling of the uuids that the log's second look found, and the open gaps'. In order, since the index finds
-- neighbouring terms several times as fast.
SELECT uuid_original FROM {log_look} WHERE uuid IS NOT NULL
UNION DISTINCT
SELECT uuid_original FROM {open_gaps}
ORDER BY uuid_original
