SELECT DISTINCT id_original AS id, rfc FROM {layers/items/item_rows.sql} WHERE id IS NULL AND rfc IN UNNEST(@rfcs)
