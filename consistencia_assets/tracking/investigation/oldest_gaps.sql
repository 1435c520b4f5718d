-- One row is one of the oldest gaps and a column in which it differs, with the values cut to fit a terminal.
-- `dias` is the number of days on which a run has seen the gap.
-- `values` has a row for each gap and each column in which it differs (gap_values.sql).
SELECT layer, clave, tipo, column_name, SUBSTR(expected, 1, 60) AS expected, SUBSTR(found, 1, 60) AS found, dias
FROM {{ values }}
WHERE layer IN UNNEST({{ layers }})
ORDER BY first_seen, layer, clave, column_name
LIMIT {{ most }}
