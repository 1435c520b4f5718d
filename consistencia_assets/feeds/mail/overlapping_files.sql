-- One row for each group of files of one name that share a date or, where a row has no date, a whole row.
-- `numbers` has the files' serial numbers with commas between them. Only the groups that have a pending file are
-- returned. A pending file has been read and not loaded, and an overlap may show that it corrects an earlier file.
-- A file's rows come from two places: the file as it was read, and the copy, which may be all that is left of the file.
-- A row `fits` if its cells fit the declared types. One that does not fit counts only by its date, if it has one.
SELECT DISTINCT STRING_AGG(CAST(number AS STRING), ',' ORDER BY number) AS numbers
FROM (
    SELECT DISTINCT folded_name, number, is_pending, COALESCE({{ day_text }}, {{ row_text }}) AS shared
    FROM (
        SELECT _hash, {{ values }}
        FROM {{ file_rows }}
        WHERE IF(fits, is_from_the_file OR is_pending, {{ day_text }} IS NOT NULL)
        UNION ALL
        SELECT _hash, {{ values }} FROM {{ stored_rows }} WHERE is_live
    ) AS every_row
    JOIN {{ files }} AS files USING (_hash)
)
GROUP BY folded_name, shared
HAVING COUNT(*) > 1 AND LOGICAL_OR(is_pending)
