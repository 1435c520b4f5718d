-- What Syntage listed in passes that were proved whole. An id may still come twice.
SELECT
    rfc,
    {folded id} AS id,
    {folded uuid} AS uuid,
    issuedat,
    createdat,
    {invoices/listing/is_outside.sql} AS is_outside,
    id AS id_original,
    uuid AS uuid_original
FROM {syntage_snapshot}
WHERE listing IN (SELECT listing FROM {whole_listings})
