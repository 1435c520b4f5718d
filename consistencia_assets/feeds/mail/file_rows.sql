-- One row for each row that was read from a file, usable or not. It has its values in the copy's types, its declared
-- key as `row_key`, and all the columns of its file in `files`. `_hash` identifies the file, and `_row` is the line.
-- A row is usable if its cells fit their types. With a key, the key must also be filled, and be in no other row of the
-- same delivery, which is the row's file and those that came beside it in one mail.
SELECT
    *,
    {% if has_key %}
    fits AND row_key IS NOT NULL AND COUNT(*) OVER (PARTITION BY delivery, row_key) = 1 AS is_usable
    {% else %}
    fits AS is_usable
    {% endif %}
FROM (
    SELECT *, {{ key_text }} AS row_key
    FROM (
        SELECT files.*, _row, fits, {{ values }}
        FROM {{ rows_as_text }} AS rows_as_text
        JOIN {{ files }} AS files USING (_hash)
    )
)
