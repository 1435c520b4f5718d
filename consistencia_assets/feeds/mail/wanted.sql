-- The rows that the copy should have. A row of a file that is not chosen stays, unless a later mail has its key.
-- It gains what the journal knows of its origin.
SELECT *
FROM (
    SELECT *, {is_latest} AS is_latest
    FROM (
        SELECT _hash, _row, {values}, row_key, place, is_chosen, is_asked_for
        FROM {read_rows}
        WHERE is_chosen AND is_loaded AND is_usable
        UNION ALL
        SELECT _hash, _row, {values}, {row_key} AS row_key, place, is_chosen, is_asked_for
        FROM (
            SELECT _hash, _row, {values_with_origin}, place, is_chosen, is_asked_for
            FROM {stored_rows} AS stored
            JOIN {files} AS files USING (_hash)
            WHERE is_live AND NOT is_chosen
        )
    )
)
WHERE is_latest
