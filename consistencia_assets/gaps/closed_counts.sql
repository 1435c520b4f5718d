SELECT
    COUNT(IF(evidencia != 'vencido', 1, NULL)) AS resueltos,
    COUNT(IF(evidencia = 'vencido', 1, NULL)) AS vencidos
FROM {faltantes_cierres}
