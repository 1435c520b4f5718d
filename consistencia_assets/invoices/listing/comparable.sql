-- A line item needs only its id.
SELECT *
FROM {invoices/listing/listed.sql}
WHERE id IS NOT NULL AND (NOT @needs_uuid OR (uuid IS NOT NULL AND issuedat IS NOT NULL))
