-- At most one row: the key, uuid or id of a gap in `states` that is the fewest edits away from what a person typed.
-- It is offered as a hint when no gap has the typed key.
SELECT name
FROM {{ states }} AS gap
CROSS JOIN UNNEST([gap.clave, COALESCE(gap.uuid, gap.clave), COALESCE(gap.id, gap.clave)]) AS name
ORDER BY EDIT_DISTANCE(LOWER(name), {{ typed }}), name
LIMIT 1
