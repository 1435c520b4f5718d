-- One row for each of the chosen keys among those that the source lacks.
-- `old` chooses the keys that an earlier proof already found gone and held back, and `new` chooses the others.
SELECT gone.*
FROM {{ gone }} AS gone
LEFT JOIN {{ held_before }} AS held_before ON held_before.record_key = gone.record_key
WHERE IF(held_before.record_key IS NULL, {{ new }}, {{ old }})
