SELECT layer, clave, tipo, column_name, SUBSTR(expected, 1, 60) AS expected, SUBSTR(found, 1, 60) AS found, dias
FROM {gap_values}
ORDER BY first_seen, layer, clave, column_name
LIMIT 20
