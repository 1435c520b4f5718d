-- The keys that several live rows of the copy have, of which none is from a later mail than the others.
SELECT row_key
FROM (SELECT _hash, {row_key} AS row_key FROM {stored_rows} WHERE is_live) AS stored
JOIN {files} AS files USING (_hash)
WHERE row_key IS NOT NULL
GROUP BY row_key, place
HAVING COUNT(*) > 1
