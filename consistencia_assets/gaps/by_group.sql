-- The open gaps of each layer and group.
SELECT
    layer,
    rfc,
    COUNT(*) AS abiertos,
    COUNT(IF(persistente AND NOT aceptado, 1, NULL)) AS persistentes,
    COUNT(IF(estado = 'en_reproceso', 1, NULL)) AS en_reproceso,
    COUNT(IF(estado = 'agotado', 1, NULL)) AS agotados,
    COUNT(IF(aceptado, 1, NULL)) AS aceptados
FROM {gaps/states.sql}
WHERE layer IN UNNEST(@layers)
GROUP BY layer, rfc
ORDER BY persistentes DESC, abiertos DESC, layer, rfc
