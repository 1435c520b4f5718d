SELECT group_name AS `group`, COUNT(DISTINCT record_key) AS keys
FROM {findings}
WHERE kind != 'no_key'
GROUP BY group_name
ORDER BY keys DESC, group_name
LIMIT 15
