-- One row counts the `gaps` of one layer that are of one kind (`tipo`) and in one state (`estado`), and says when the
-- oldest of them was first seen.
SELECT layer, tipo, estado, COUNT(*) AS gaps, MIN(first_seen) AS first_seen
FROM {{ gaps }}
GROUP BY layer, tipo, estado
