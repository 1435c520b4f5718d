SELECT gap_id, CASE verdict WHEN 'faltante' THEN NULL WHEN 'podado' THEN 'vencido' ELSE 'encontrado' END AS evidencia
FROM {verdicts}
WHERE gap_id IS NOT NULL
