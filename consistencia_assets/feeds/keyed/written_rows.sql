-- One row for each staged row that a merge writes to the copy. A row that the copy already has unchanged is left out.
SELECT *
FROM {{ incoming }} AS incoming
WHERE EXISTS (SELECT 1 FROM {{ changed_keys }} AS changed WHERE {{ same_key }})
