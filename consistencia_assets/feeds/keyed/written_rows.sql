-- One row for each row of `incoming`, the rows read from the source, that a merge writes to the copy.
-- A row that the copy already has unchanged is left out.
SELECT *
FROM {{ incoming }} AS incoming
WHERE EXISTS (SELECT 1 FROM {{ changed_keys }} AS changed WHERE {{ same_key }})
