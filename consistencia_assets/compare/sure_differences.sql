-- The differences, without those whose values Python found to be equal.
SELECT *
FROM {{ differences }} AS difference
WHERE NOT EXISTS (
    SELECT 1 FROM {{ equal }} AS equal WHERE equal.record_key = {{ key.text }} AND equal.position = difference.position
)
