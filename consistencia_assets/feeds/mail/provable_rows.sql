-- One row for each live row of the copy that a proof can compare with its file.
-- `stored_rows` has the copy's rows, and `wanted_rows` those that it should have. If a file can no longer be read, its
-- wanted rows are taken from the copy itself (`is_from_the_file` is false). They would prove nothing, and are left out.
SELECT stored.*
FROM {{ stored_rows }} AS stored
LEFT JOIN (SELECT _hash, _row FROM {{ wanted_rows }} WHERE NOT is_from_the_file) AS unproved
    ON unproved._hash = stored._hash AND unproved._row = stored._row
WHERE is_live AND unproved._hash IS NULL
