-- One row for each pending file that was sent again after a later file had changed one of its rows.
-- Only a change that is still among the wanted rows counts.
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
