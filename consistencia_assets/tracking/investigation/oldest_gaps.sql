-- One row is one of the oldest gaps and a column in which it differs. `in_all` counts such rows before the limit.
-- `values` has a row for each gap and each column in which it differs (gap_values.sql). Gaps that are acknowledged
-- (`aceptado`) come last. Sorting by length puts keys that are numbers in their numeric order.
SELECT layer, group_name, clave, tipo, column_name, expected, found, dias, COUNT(*) OVER () AS in_all
FROM {{ values }}
WHERE layer IN UNNEST({{ layers }})
ORDER BY estado = 'aceptado', first_seen, layer, LENGTH(clave), clave, column_name
LIMIT {{ most }}
