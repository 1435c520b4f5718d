SELECT uuid_original AS uuid, id_original AS id, rfc, issuedat
FROM {layers/listing/listed.sql}
WHERE id IS NULL OR (@layer != 'items' AND (uuid IS NULL OR issuedat IS NULL))
