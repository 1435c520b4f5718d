SELECT DISTINCT rfc, id, CAST(NULL AS STRING) AS uuid, id AS id_original
FROM {layers/items/item_rows.sql}
WHERE id IS NOT NULL AND rfc IN UNNEST(@rfcs)
