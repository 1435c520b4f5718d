-- One row for each file that has bad rows whose key a later mail has in a usable row, with the number of those bad
-- rows.
-- A row is usable if it fits the declared columns and its key is filled and not repeated. Any other row is bad.
-- `first_arrival` grows with the time of the first mail that had the row's file.
SELECT _hash, COUNT(*) AS corrected
FROM (
    SELECT
        _hash,
        is_usable,
        first_arrival,
        MAX(IF(is_usable, first_arrival, NULL)) OVER (PARTITION BY row_key) AS latest_usable_arrival
    FROM {{ file_rows }}
    WHERE row_key IS NOT NULL
)
WHERE NOT is_usable AND latest_usable_arrival > first_arrival
GROUP BY _hash
