SELECT name
FROM {tracking/gaps/states.sql} AS gap
CROSS JOIN UNNEST([gap.clave, COALESCE(gap.uuid, gap.clave), COALESCE(gap.id, gap.clave)]) AS name
WHERE layer IN UNNEST(@layers) AND (@all_groups OR rfc IN UNNEST(@groups))
ORDER BY EDIT_DISTANCE(LOWER(name), @key), name
LIMIT 1
