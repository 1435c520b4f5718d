-- One row counts the keys of one layer that have one kind of gap (`tipo`) in one column, and says when the oldest of
-- those gaps was first seen. The column is NULL for a gap that has no differing values to show.
-- `values` has a row for each gap and each column in which it differs (gap_values.sql).
SELECT layer, tipo, column_name, COUNT(*) AS keys, MIN(first_seen) AS since
FROM {{ values }}
WHERE layer IN UNNEST({{ layers }})
GROUP BY layer, tipo, column_name
ORDER BY keys DESC, layer, tipo, column_name
