SELECT id, COUNT(*) AS logged_rows
FROM {logged}
WHERE id IN UNNEST(@ids) AND uuid IS NOT NULL AND rfc IS NOT NULL
GROUP BY id
