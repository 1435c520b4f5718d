-- A row for each pair that the index has, as the engine takes the target in its second look.
-- `located` says of each pair whether it is `present` under its RFC, and whether its invoice is `in_own_index`.
-- A collision counts too: the pair has no document, but its own index has the invoice under the other party's RFC.
SELECT uuid, rfc, TRUE AS in_window, TRUE AS due, {{ version }} AS version
FROM {{ located }}
WHERE present OR in_own_index
