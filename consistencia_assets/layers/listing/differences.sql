-- The ids that only one side has, for the RFCs that Syntage listed in full.
SELECT rfc, id, MAX(listed) = 1 AS only_listed, MAX(id_original) AS id_original
FROM (
    SELECT rfc, id, 1 AS listed, CAST(NULL AS STRING) AS id_original FROM {layers/listing/comparable.sql}
    UNION ALL
    SELECT rfc, id, 0, id_original FROM {warehouse_ids}
)
WHERE rfc IN (SELECT rfc FROM {swept} WHERE estado = 'ok' AND metodo = 'ids')
GROUP BY rfc, id
HAVING MIN(listed) = MAX(listed)
