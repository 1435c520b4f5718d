-- One row counts the planned candidates of one layer and group that are left out for one reason. Where `left_out` is
-- NULL, it counts those that are to be sent. The group is named `rfc`, as in the ledgers, since users see these rows.
-- A candidate is a record for which a repair may send a message.
SELECT layer, group_name AS rfc, left_out, COUNT(*) AS messages
FROM {{ planned }}
GROUP BY layer, group_name, left_out
ORDER BY messages DESC, layer, group_name
