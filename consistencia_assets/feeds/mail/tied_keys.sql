-- One row for each value of the declared key that two live rows of the copy have, where neither row is the later one.
-- That is so if they came in one delivery, which is one file or the files of one mail, or if they have the same
-- `first_arrival`. That number grows with the time of a file's first mail, and files whose order is not known share it.
SELECT DISTINCT row_key
FROM (
    SELECT
        row_key,
        COUNT(*) OVER (PARTITION BY row_key, first_arrival) AS with_the_same_arrival,
        COUNT(*) OVER (PARTITION BY row_key, delivery) AS in_the_same_delivery
    FROM (SELECT _hash, {{ key_text }} AS row_key FROM {{ stored_rows }} WHERE is_live) AS stored
    JOIN {{ files }} AS files USING (_hash)
    WHERE row_key IS NOT NULL
)
WHERE with_the_same_arrival > 1 OR in_the_same_delivery > 1
