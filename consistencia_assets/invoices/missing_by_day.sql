SELECT DATE(issuedat, 'America/Mexico_City') AS dia, COUNT(*) AS faltantes
FROM {missing}
WHERE issuedat IS NOT NULL
GROUP BY dia
ORDER BY dia
