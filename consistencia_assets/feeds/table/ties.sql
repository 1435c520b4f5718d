-- One row for each staged row that the next load will read again, up to a limit.
-- A row's position here is its value in the cursor, as an integer. The next load reads from the position `reached` on.
-- It also reads the rows that have no position, as when their cursor is NULL or in the future.
SELECT *
FROM {{ staged }}
WHERE COALESCE({{ cursor_position }} >= {{ reached }}, TRUE)
LIMIT {{ limit }}
