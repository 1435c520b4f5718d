-- One row for each of the chosen keys among `gone`, the copy's keys that the source lacks.
-- The flag `old` chooses those that an earlier proof already found gone and did not delete yet, and `new` the others.
SELECT gone.*
FROM {{ gone }} AS gone
LEFT JOIN {{ held_before }} AS held_before ON held_before.record_key = gone.record_key
WHERE IF(held_before.record_key IS NULL, {{ new }}, {{ old }})
