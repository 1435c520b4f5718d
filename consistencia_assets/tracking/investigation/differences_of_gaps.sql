-- One row is one of the published `differences` that is about the key of one of the `gaps`.
SELECT *
FROM {{ differences }} AS difference
WHERE EXISTS (
    SELECT 1 FROM {{ gaps }} AS gap WHERE gap.layer = difference.comparison AND gap.record_key = difference.record_key
)
