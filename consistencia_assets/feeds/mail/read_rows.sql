-- The rows that were read, in the copy's types, each with what is known of its file.
-- A row is usable if its values fit and, with a key, if no other row of its file, or of a file that came beside it
-- in one mail, has that key.
SELECT *, {is_usable} AS is_usable
FROM (
    SELECT *, {row_key} AS row_key
    FROM (SELECT files.*, _row, fits, {typed} FROM {as_text} AS as_text JOIN {files} AS files USING (_hash))
)
