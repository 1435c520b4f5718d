-- The keys that several live rows of the copy have, of which none is from a later mail than the others.
SELECT DISTINCT row_key
FROM (
    SELECT
        row_key,
        COUNT(*) OVER (PARTITION BY row_key, place) AS in_its_place,
        COUNT(*) OVER (PARTITION BY row_key, delivery) AS in_its_mail
    FROM (SELECT _hash, {row_key} AS row_key FROM {stored_rows} WHERE is_live) AS stored
    JOIN {files} AS files USING (_hash)
    WHERE row_key IS NOT NULL
)
WHERE in_its_place > 1 OR in_its_mail > 1
