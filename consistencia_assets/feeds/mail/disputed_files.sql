-- One row for each pending file that was sent again after a later file had changed one of its rows.
-- `file_rows` has the rows of the files, and `wanted_rows` those that the copy should have. The later file's change
-- counts only if it is still among the wanted rows. A usable row fits the declared columns, and has a key of its own.
-- A pending file is one that is being judged. `first_arrival` and `last_arrival` grow with the times of a file's first
-- and latest mail.
SELECT DISTINCT repeated._hash
FROM (
    SELECT _hash, row_key, first_arrival, last_arrival, {{ row_text }} AS content
    FROM {{ file_rows }}
    WHERE is_pending AND is_usable
) AS repeated
JOIN (SELECT row_key, first_arrival, {{ row_text }} AS content FROM {{ wanted_rows }}) AS wanted
    ON wanted.row_key = repeated.row_key
WHERE
    wanted.first_arrival > repeated.first_arrival
    AND wanted.first_arrival < repeated.last_arrival
    AND wanted.content != repeated.content
