-- One row for each pair of a file that has bad rows and a pending file of the same sender and name, if they share a
-- row. A pending file is one that the feed has yet to load or hold back, since it may be a correction of another.
-- `earlier` and `later` are the two files' serial numbers.
-- `repeated` is how many of the first file's usable rows the pending file has too. With a key, an equal key is enough.
-- A row is usable if it fits the declared columns and its key, if one is declared, is filled and not repeated. Any
-- other row is bad.
-- `content` is a row's key or, without one, all its cells. `nth` numbers the rows of a file that have the same content,
-- so that each row is paired at most once with the other file.
WITH usable_rows AS (SELECT * FROM {{ numbered_rows }} WHERE is_usable)

SELECT earlier.number AS earlier, later.number AS later, COUNT(*) AS repeated
FROM usable_rows AS earlier
JOIN usable_rows AS later USING (_from, folded_name, content, nth)
WHERE earlier.has_bad_rows AND later.is_pending
GROUP BY 1, 2
