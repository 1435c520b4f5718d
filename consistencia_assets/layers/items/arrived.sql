SELECT DISTINCT item.rfc, item.id
FROM {layers/items/item_rows.sql} AS item
JOIN {layers/listing/sought.sql} AS sought ON sought.rfc = item.rfc AND sought.id = item.id
