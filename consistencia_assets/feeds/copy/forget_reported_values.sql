-- Removes the source's value and the copy's value from each of a feed's published findings.
-- A finding's key and the name of its column stay.
UPDATE {{ differences }}
SET expected = NULL, found = NULL
WHERE comparison = {{ feed }} AND kind = 'different'
