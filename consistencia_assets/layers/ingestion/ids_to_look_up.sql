-- Each spelling that the log has of a uuid in doubt, and the open gaps.
SELECT uuid_original
FROM {log_second_look}
WHERE uuid IN (SELECT uuid FROM {suspects} WHERE in_doubt)
UNION DISTINCT
SELECT uuid_original FROM {open_gaps}
