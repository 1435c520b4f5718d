-- One row for each row of a pending file that is unusable only because of its key, which is empty or is twice in the
-- row's file or mail. `cells` selects its declared cells as text.
-- A pending file is one that is being judged. `fits` says that a row's cells fit the declared columns.
SELECT _hash, _row, {{ cells }}
FROM {{ file_rows }}
WHERE is_pending AND fits AND NOT is_usable
