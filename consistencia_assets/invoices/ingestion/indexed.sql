-- A row for each pair that the index has, as the engine takes the target in its second look. `located` is located.sql.
-- A collision counts too: the pair has no document, but its own index has the invoice under the other party's RFC.
SELECT uuid, rfc, TRUE AS in_window, TRUE AS due, {{ version }} AS version
FROM {{ located }}
WHERE present OR in_own_index
