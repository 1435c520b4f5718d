-- The number of rows of each file, or NULL if one of them was changed or repeated.
SELECT
    _hash,
    IF(COUNT(*) = COUNT(DISTINCT IF(fingerprint = {fingerprint}, _row, NULL)), COUNT(*), NULL) AS intact
FROM {kept}
GROUP BY _hash
