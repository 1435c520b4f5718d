-- One row for each pending file that was sent again after a later file had changed one of its rows.
-- Only a change that is still among the wanted rows, which the copy should have, counts.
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
