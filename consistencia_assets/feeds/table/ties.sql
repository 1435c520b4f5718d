-- One row for each staged row that a load from the cursor's position `reached` will read again, up to a limit.
-- A load always reads the rows that have no position.
SELECT *
FROM {{ staged }}
WHERE COALESCE({{ cursor_position }} >= {{ reached }}, TRUE)
LIMIT {{ limit }}
