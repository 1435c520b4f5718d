-- One row counts the keys of one layer that differ in one column.
-- `values` has a row for each gap and each column in which it differs (gap_values.sql).
SELECT layer, column_name, COUNT(*) AS keys
FROM {{ values }}
WHERE layer IN UNNEST({{ layers }}) AND column_name IS NOT NULL
GROUP BY layer, column_name
ORDER BY keys DESC, layer, column_name
