-- A row for each RFC of `rows` and each index in which its invoices belong: its dedicated one, or else the shared one.
SELECT rfc, index_name, ids_are_uuids
FROM (SELECT rfc, {{ owner }} AS own_index FROM (SELECT DISTINCT rfc FROM {{ rows }})) AS client
JOIN {{ by_owner }} AS owned USING (own_index)
