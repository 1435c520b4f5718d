-- One row for each staged row that a load from the cursor's position `reached` will read again, up to a limit.
-- A load always reads the rows that have no position.
-- The staged rows are those just read from the source. A row's position is its value in the cursor, the column by which
-- a load tells which rows are new, as an integer.
SELECT *
FROM {{ staged }}
WHERE COALESCE({{ cursor_position }} >= {{ reached }}, TRUE)
LIMIT {{ limit }}
