-- How many findings of each kind each RFC has in the window and outside it, and how many different ones.
SELECT rfc, tipo, is_outside, COUNT(*) AS findings, COUNT(DISTINCT clave) AS different
FROM (
    SELECT rfc, tipo, is_outside, clave FROM {found}
    UNION ALL
    SELECT rfc, tipo, is_outside, clave FROM {anomalies} WHERE tipo NOT IN UNNEST(@kinds_of_gap)
)
GROUP BY rfc, tipo, is_outside
