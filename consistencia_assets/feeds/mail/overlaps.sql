-- Each set of files of one name that share a date or, where a row has no date, a whole row.
SELECT DISTINCT STRING_AGG(CAST(number AS STRING), ',' ORDER BY number) AS numbers
FROM (
    SELECT DISTINCT folded_name, number, is_pending, COALESCE({day}, {whole_row}) AS shared
    FROM (
        SELECT _hash, {values} FROM {read_rows} WHERE IF(fits, is_chosen OR is_pending, {day} IS NOT NULL)
        UNION ALL
        SELECT _hash, {values} FROM {stored_rows} WHERE is_live
    ) AS every_row
    JOIN {files} AS files USING (_hash)
)
GROUP BY folded_name, shared
HAVING COUNT(*) > 1 AND LOGICAL_OR(is_pending)
