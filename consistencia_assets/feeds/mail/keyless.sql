-- The rows of the pending files whose values fit, and whose key is empty or is twice in their file or mail.
SELECT _hash, _row, {cells} FROM {read_rows} WHERE is_pending AND fits AND NOT is_usable
