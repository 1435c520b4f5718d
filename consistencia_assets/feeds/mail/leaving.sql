-- The live rows of the copy that are not wanted. A row that a later mail has replaced is removed, and any other is
-- marked. So is a row that a new key replaces after its mail has gone, since that key may be a mistake.
-- A row of no known file is left to the proof.
WITH wanted AS {feeds/mail/wanted.sql}

SELECT DISTINCT
    COALESCE(stored._hash, '') AS _hash,
    COALESCE(stored._row, 0) AS _row,
    COALESCE((is_replaced OR later.row_key IS NOT NULL) AND (files.is_chosen OR NOT @has_new_key), FALSE) AS is_removed
FROM (SELECT _hash, _row, {row_key} AS row_key FROM {stored_rows} WHERE is_live) AS stored
LEFT JOIN {files} AS files ON files._hash = stored._hash
LEFT JOIN wanted ON wanted._hash = stored._hash AND wanted._row = stored._row
LEFT JOIN (SELECT DISTINCT row_key FROM wanted) AS later ON later.row_key = stored.row_key
WHERE wanted._hash IS NULL AND (@is_a_proof OR (files._hash IS NOT NULL AND stored._row IS NOT NULL))
