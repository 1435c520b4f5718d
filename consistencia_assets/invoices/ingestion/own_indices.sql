-- The indices that are the own of each RFC that is sought.
SELECT rfc, index_name, ids_are_uuids
FROM (SELECT rfc, {invoices/ingestion/own_index.sql} AS own_index FROM (SELECT DISTINCT rfc FROM {sought})) AS client
JOIN {invoices/ingestion/owned_indices.sql} AS owned USING (own_index)
