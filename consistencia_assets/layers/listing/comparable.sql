-- A line item needs only its id.
SELECT *
FROM {layers/listing/listed.sql}
WHERE id IS NOT NULL AND (@layer = 'items' OR (uuid IS NOT NULL AND issuedat IS NOT NULL))
