-- For each file, how many of its bad rows have a key that a later mail has in a usable row.
SELECT _hash, COUNT(*) AS corrected
FROM (
    SELECT _hash, is_usable, place, MAX(IF(is_usable, place, NULL)) OVER (PARTITION BY row_key) AS latest
    FROM {read_rows}
    WHERE row_key IS NOT NULL
)
WHERE NOT is_usable AND latest > place
GROUP BY _hash
