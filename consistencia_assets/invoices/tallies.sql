-- How many findings of each kind each RFC has, and how many different ones.
SELECT rfc, 'faltante' AS tipo, COUNT(*) AS findings, COUNT(DISTINCT clave) AS different
FROM {missing}
GROUP BY rfc
UNION ALL
SELECT rfc, tipo, COUNT(*) AS findings, COUNT(DISTINCT clave) AS different
FROM {anomalies}
GROUP BY rfc, tipo
