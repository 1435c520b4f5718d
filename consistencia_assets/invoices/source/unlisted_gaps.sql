-- The open gaps that are not in this look's listing of Syntage, and whether each is a missing id that has arrived.
SELECT gap_id, rfc, id, id_original, issuedat, tipo = 'faltante' AND id IN (SELECT id FROM {stored}) AS has_arrived
FROM {open_gaps}
WHERE id NOT IN (SELECT id FROM {invoices/listing/listed.sql} WHERE id IN (SELECT id FROM {open_gaps}))
