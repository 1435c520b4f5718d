-- Syntage's side at the second look. It lacks an id only where it has shown that it does.
SELECT id, rfc, listed_in_source AS in_window, TRUE AS due, 0 AS signature
FROM {sought} AS sought
WHERE NOT EXISTS (
    SELECT 1 FROM {syntage_answers} AS answer WHERE answer.id = sought.id AND answer.rfc = sought.rfc AND answer.deleted
)
