-- A row that lacks only its date still shows that the invoice is in the log.
SELECT rfc, id
FROM {layers/listing/sought.sql}
WHERE id IN (SELECT id FROM {log_second_look} WHERE uuid IS NOT NULL AND rfc IS NOT NULL)
