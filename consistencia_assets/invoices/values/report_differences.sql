SELECT @layer AS comparison, {record_key} AS record_key, 'different' AS kind, column_name, expected, found
FROM {different} AS different
JOIN {differences} AS difference USING ({key})
JOIN {column_names} AS names USING (position)
