-- One row for each group of files of one name that share a date or, where a row has no date, a whole row.
-- `numbers` has the files' serial numbers with commas between them. Only the groups that have a pending file, one that
-- is being judged, are returned.
-- A file's rows come both from the file and from the copy, which may be all that is left of it. Of a row that does not
-- fit, only the date is trusted.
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
