-- One row for each file among the kept rows, with the number of its rows.
-- That number is NULL if one of the rows no longer has its stored fingerprint, or is there twice.
SELECT
    _hash,
    IF(COUNT(*) = COUNT(DISTINCT IF(fingerprint = {{ fingerprint }}, _row, NULL)), COUNT(*), NULL) AS intact_rows
FROM {{ kept }}
GROUP BY _hash
