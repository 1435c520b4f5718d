-- One row for each of the `pairs` of an earlier and a later file, with the number of the earlier file's bad rows that
-- have a match in the later file. A pair with no match has no row. Each pair is a JSON array of the two files' serial
-- numbers. A bad row is one that is not usable: it does not fit the declared columns, or its key is empty or repeated.
-- In `numbered_rows`, `number` is the serial number of a row's file, `content` is the row's key or, without one, all
-- its cells, and `nth` counts off a file's rows of equal content.
--
-- A row matches a bad row if it is equal in every cell of the bad row that could be read. The other cells of a bad row
-- are NULL, and its `pattern` says which those are: 'xx-' means that the third of three cells is NULL. Projecting the
-- later rows on each pattern makes this a join on equality, which stays fast even if every row of a large file is bad.
WITH numbered_rows AS {{ numbered_rows }},

pairs AS (
    SELECT CAST(JSON_VALUE(pair, '$[0]') AS INT64) AS earlier, CAST(JSON_VALUE(pair, '$[1]') AS INT64) AS later
    FROM UNNEST({{ pairs }}) AS pair
),

bad_rows AS (
    SELECT earlier, pattern, {{ cells_in_pattern }} AS cells, COUNT(*) AS n
    FROM (SELECT *, number AS earlier, {{ pattern_of_row }} AS pattern FROM numbered_rows WHERE NOT is_usable)
    GROUP BY 1, 2, 3
),

-- A row that repeats a good row of the earlier file is that row, so it cannot also be the correction of a bad one.
new_rows AS (
    SELECT pairs.earlier, pairs.later, later_row.*
    FROM pairs
    JOIN numbered_rows AS later_row ON later_row.number = pairs.later
    LEFT JOIN (SELECT number, content, nth FROM numbered_rows WHERE is_usable) AS good_row
        ON good_row.number = pairs.earlier AND good_row.content = later_row.content AND good_row.nth = later_row.nth
    WHERE good_row.number IS NULL OR NOT later_row.is_usable
),

offered_rows AS (
    SELECT earlier, later, pattern, {{ cells_in_pattern }} AS cells, COUNT(*) AS n
    FROM new_rows
    JOIN (SELECT DISTINCT earlier, pattern FROM bad_rows) AS patterns USING (earlier)
    GROUP BY 1, 2, 3, 4
)

SELECT earlier, later, CAST(SUM(LEAST(bad_rows.n, offered_rows.n)) AS INT64) AS matched
FROM bad_rows
JOIN offered_rows USING (earlier, pattern, cells)
GROUP BY 1, 2
