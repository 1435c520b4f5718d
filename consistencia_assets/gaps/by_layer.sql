-- The counts `alguna_vez` include closed gaps, so they rise with each new one even as others close.
SELECT
    layer,
    COUNT(IF(closed_at IS NULL, 1, NULL)) AS abiertos,
    COUNT(IF(closed_at IS NULL AND diagnostico = 'gap', 1, NULL)) AS sin_explicar,
    COUNT(IF(closed_at IS NULL AND persistente, 1, NULL)) AS persistentes,
    COUNT(IF(estado = 'en_reproceso', 1, NULL)) AS en_reproceso,
    COUNT(IF(estado = 'agotado', 1, NULL)) AS agotados,
    COUNT(IF(estado = 'resuelto', 1, NULL)) AS resueltos,
    COUNT(IF(estado = 'vencido', 1, NULL)) AS vencidos,
    COUNT(IF(persistente, 1, NULL)) AS persistentes_alguna_vez,
    COUNT(IF(used_up, 1, NULL)) AS agotados_alguna_vez
FROM {gaps/states.sql}
WHERE layer IN UNNEST(@layers)
GROUP BY layer
ORDER BY layer
