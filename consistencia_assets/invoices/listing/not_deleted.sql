-- Syntage's side of the second look: a row for each key that was looked up, unless Syntage has shown that it is deleted.
-- Each lookup costs a request, so Syntage is presumed to have every id about which there is no such answer.
-- `answers` has what Syntage said of single ids, and `seen_in_source` says that the listing has the key.
SELECT id, rfc, seen_in_source AS in_window, TRUE AS due
FROM {{ keys }} AS keys
WHERE NOT EXISTS (
    SELECT 1 FROM {{ answers }} AS answer WHERE answer.id = keys.id AND answer.rfc = keys.rfc AND answer.deleted
)
