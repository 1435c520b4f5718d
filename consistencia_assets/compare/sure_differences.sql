SELECT *
FROM {differences} AS difference
WHERE NOT EXISTS (
    SELECT 1 FROM {equal_after_all} AS equal WHERE equal.record_key = {record_key} AND equal.position = difference.position
)
