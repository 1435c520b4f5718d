SELECT stored.*
FROM {stored_rows} AS stored
LEFT JOIN (SELECT _hash, _row FROM {wanted} WHERE NOT is_chosen) AS unproved
    ON unproved._hash = stored._hash AND unproved._row = stored._row
WHERE is_live AND unproved._hash IS NULL
