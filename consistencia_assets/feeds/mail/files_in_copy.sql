-- One row for each file that has live rows in the copy, with what those rows say about its mail.
-- `_hash` names a row's file. `stored_rows` has the copy's rows, and `origin` gives the names under which it has the
-- columns about the mail. All the rows of a file have the same values in those columns.
SELECT
    _hash,
    MIN({{ origin._mail }}) AS message_id,
    MIN({{ origin._file }}) AS name,
    MIN({{ origin._from }}) AS sender,
    MIN({{ origin._subject }}) AS subject,
    MIN({{ origin._received_at }}) AS received_at
FROM {{ stored_rows }}
WHERE is_live AND _hash IS NOT NULL
GROUP BY _hash
ORDER BY _hash
