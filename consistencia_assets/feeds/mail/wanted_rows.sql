-- One row for each row that the copy should have. There are two kinds:
--   the usable rows of each loaded file that `is_from_the_file`, as they were read;
--   the live rows that the copy has for every other file, for example one whose mail was deleted. Where such a row
--   lacks its sender, subject or time, it gains what `files` has.
-- Of the rows that have the same declared key, only that of the latest mail is wanted.
-- `is_from_the_file` says that a file's rows are taken from the file itself, and not from the copy. A row is usable if
-- it fits the declared columns and its key, if one is declared, is filled and not repeated. A file `is_loaded` if the
-- feed has accepted it, and no corrected file has replaced it.
-- `_hash` and `_row` are a row's file and line, and `first_arrival` orders the files by their first mail.
-- `is_asked_for` is only passed on. It marks the files whose rows the caller is about to write or compare.
SELECT *
FROM (
    SELECT
        *,
        {% if has_key %}
        row_key IS NULL OR first_arrival = MAX(first_arrival) OVER (PARTITION BY row_key) AS is_latest
        {% else %}
        TRUE AS is_latest
        {% endif %}
    FROM (
        SELECT _hash, _row, {{ values }}, row_key, first_arrival, is_from_the_file, is_asked_for
        FROM {{ file_rows }}
        WHERE is_from_the_file AND is_loaded AND is_usable
        UNION ALL
        SELECT _hash, _row, {{ values }}, {{ key_text }} AS row_key, first_arrival, is_from_the_file, is_asked_for
        FROM (
            SELECT _hash, _row, {{ values_with_origin }}, first_arrival, is_from_the_file, is_asked_for
            FROM {{ stored_rows }} AS stored
            JOIN {{ files }} AS files USING (_hash)
            WHERE is_live AND NOT is_from_the_file
        )
    )
)
WHERE is_latest
