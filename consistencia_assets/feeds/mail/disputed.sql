-- The pending files that were sent again after a later file changed one of their rows, where that change still stands.
SELECT DISTINCT earlier._hash
FROM (
    SELECT _hash, row_key, place, last_place, {whole_row} AS content FROM {read_rows} WHERE is_pending AND is_usable
) AS earlier
JOIN (SELECT row_key, place, {whole_row} AS content FROM {feeds/mail/wanted.sql}) AS later
    ON later.row_key = earlier.row_key
WHERE later.place > earlier.place AND later.place < earlier.last_place AND later.content != earlier.content
