-- One row for each live row of the copy that a proof can compare with its file.
-- That leaves out the rows that are wanted only because the copy has them, since their file can no longer be read.
-- `wanted_rows` has the rows that the copy should have.
SELECT stored.*
FROM {{ stored_rows }} AS stored
LEFT JOIN (SELECT _hash, _row FROM {{ wanted_rows }} WHERE NOT is_from_the_file) AS unproved
    ON unproved._hash = stored._hash AND unproved._row = stored._row
WHERE is_live AND unproved._hash IS NULL
