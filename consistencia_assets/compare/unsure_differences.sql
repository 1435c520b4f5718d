-- The differences that Python must judge, each named by its key and its column's position.
-- A NULL on one side is always a true difference.
SELECT {{ key.text }} AS record_key, position, expected, found
FROM {{ differences }}
WHERE unsure AND expected IS NOT NULL AND found IS NOT NULL
