-- One row for each live row of the copy that is not among `wanted_rows`, the rows that the copy should have.
-- A row is superseded if a corrected file has replaced its file, or a later mail has its key. A superseded row is
-- removed from the copy, and any other is only marked as deleted, unless the feed erases.
-- `has_new_key` means that the declared key columns have changed since the last load. That may be a mistake, so a row
-- whose mail is gone, and which could never be read again, does not count as superseded. `is_from_the_file` is false
-- for the file of such a row.
-- A row that belongs to no known file leaves only in a proof. Someone may have set its `_hash` or `_row` to NULL, which
-- become '' and 0 here so that a join can match them.
WITH wanted AS {{ wanted_rows }}

SELECT DISTINCT
    COALESCE(stored._hash, '') AS _hash,
    COALESCE(stored._row, 0) AS _row,
    COALESCE(
        (files.is_replaced OR later.row_key IS NOT NULL) AND (files.is_from_the_file OR NOT {{ has_new_key }}), FALSE
    ) AS is_superseded
FROM (SELECT _hash, _row, {{ key_text }} AS row_key FROM {{ stored_rows }} WHERE is_live) AS stored
LEFT JOIN {{ files }} AS files ON files._hash = stored._hash
LEFT JOIN wanted ON wanted._hash = stored._hash AND wanted._row = stored._row
LEFT JOIN (SELECT DISTINCT row_key FROM wanted) AS later ON later.row_key = stored.row_key
WHERE wanted._hash IS NULL AND ({{ is_a_proof }} OR (files._hash IS NOT NULL AND stored._row IS NOT NULL))
