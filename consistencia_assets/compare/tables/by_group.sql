-- The 15 groups that have the most keys with a finding. A group is a value of the comparison's `group_by` column.
-- A finding of the kind 'no_key' is of rows with a NULL in their key, so it is not counted as a key.
SELECT group_name AS `group`, COUNT(DISTINCT record_key) AS keys
FROM {{ findings }}
WHERE kind != 'no_key'
GROUP BY group_name
ORDER BY keys DESC, group_name
LIMIT 15
