-- How many of the usable rows of a file with bad rows are also in a pending file of the same sender and name.
-- With a key, it is enough that the key is.
WITH numbered AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY number, content ORDER BY _row) AS nth
    FROM (
        SELECT number, _row, _from, folded_name, has_bad_rows, is_pending, COALESCE(row_key, {whole_row}) AS content
        FROM {read_rows}
        WHERE is_usable AND (has_bad_rows OR is_pending)
    )
)

SELECT earlier.number AS earlier, later.number AS later, COUNT(*) AS repeated
FROM numbered AS earlier
JOIN numbered AS later USING (_from, folded_name, content, nth)
WHERE earlier.has_bad_rows AND later.is_pending
GROUP BY 1, 2
