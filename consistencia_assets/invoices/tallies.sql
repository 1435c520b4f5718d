-- A row for each RFC, kind of finding (`tipo`) and place (`is_outside` the window, or in it).
-- `findings` counts the rows, and `different` the distinct keys among them. A run is invalid if the two are not equal.
-- The input that is also called `different` is another thing: a row for each invoice with a wrong value.
SELECT rfc, tipo, is_outside, COUNT(*) AS findings, COUNT(DISTINCT clave) AS different
FROM (
    SELECT rfc, 'faltante' AS tipo, is_outside, clave FROM {{ missing }}
    UNION ALL
    SELECT rfc, tipo, is_outside, clave FROM {{ different }}
    UNION ALL
    SELECT rfc, tipo, is_outside, clave FROM {{ anomalies }}
)
GROUP BY rfc, tipo, is_outside
