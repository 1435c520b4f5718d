SELECT uuid_original AS uuid, id_original AS id, rfc, issuedat
FROM {invoices/listing/listed.sql}
WHERE id IS NULL OR (@needs_uuid AND (uuid IS NULL OR issuedat IS NULL))
