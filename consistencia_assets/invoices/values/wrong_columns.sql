SELECT {key}, STRING_AGG(column_name, ',' ORDER BY position) AS columnas
FROM {differences} AS difference
JOIN {column_names} AS names USING (position)
GROUP BY {key}
