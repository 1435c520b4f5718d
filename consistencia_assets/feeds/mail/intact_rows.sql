-- One row for each file among the kept rows, with the number of its rows.
-- That number is NULL if one of the rows no longer has its stored fingerprint, or is there twice.
-- The kept rows are the feed's stored rows of each file, and a fingerprint is a hash of a row as it was read.
SELECT
    _hash,
    IF(COUNT(*) = COUNT(DISTINCT IF(fingerprint = {{ fingerprint }}, _row, NULL)), COUNT(*), NULL) AS intact_rows
FROM {{ kept }}
GROUP BY _hash
