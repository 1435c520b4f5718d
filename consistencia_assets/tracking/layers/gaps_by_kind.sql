SELECT layer, tipo, column_name, COUNT(*) AS keys, MIN(first_seen) AS since
FROM {gap_values}
GROUP BY layer, tipo, column_name
ORDER BY keys DESC, layer, tipo, column_name
