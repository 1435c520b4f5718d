-- One row for each row of a file that has bad rows or is pending, in a form in which two files can be compared.
-- A file is pending while the feed decides whether to load it, or to hold it as a possible correction of another file.
-- `content` is the row's declared key or, if it has none, all its cells. `nth` numbers the rows of a file that have the
-- same content, so that a join on both pairs each row with at most one row of another file.
-- `number` is the file's serial number. A row is usable if it fits the declared columns and its key, if one is
-- declared, is filled and not repeated. Any other row is bad.
SELECT *, ROW_NUMBER() OVER (PARTITION BY number, is_usable, content ORDER BY _row) AS nth
FROM (
    SELECT
        number, _row, _from, folded_name, has_bad_rows, is_pending, is_usable, {{ values }},
        COALESCE(row_key, {{ row_text }}) AS content
    FROM {{ file_rows }}
    WHERE has_bad_rows OR is_pending
)
