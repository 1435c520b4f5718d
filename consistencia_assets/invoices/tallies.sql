-- How many findings of each kind each RFC has, and how many different ones.
SELECT rfc, tipo, COUNT(*) AS findings, COUNT(DISTINCT clave) AS different
FROM (SELECT rfc, tipo, clave FROM {found} UNION ALL SELECT rfc, tipo, clave FROM {anomalies})
GROUP BY rfc, tipo
