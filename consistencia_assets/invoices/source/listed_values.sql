SELECT
    * EXCEPT (id, uuid), {folded listed.id} AS id, {folded listed.uuid} AS uuid, TRIM(listed.id, @blanks) AS id_original,
    listed.uuid AS uuid_original, {invoices/listing/is_outside.sql} AS is_outside
FROM {syntage_snapshot} AS listed
WHERE
    listing IN (SELECT listing FROM {whole_listings})
    AND {folded listed.id} IS NOT NULL AND {folded listed.uuid} IS NOT NULL AND issuedat IS NOT NULL
