-- One row for each of a load's rejections that the quarantine table does not have yet. `known` has that table's rows.
-- A rejection is a file or a row that goes to the quarantine. It is known if a stored record has its `id`, under
-- `_rejection`. That id changes with the feed's declaration, so it is also known if its file had the same error before.
-- The error includes the line. A file is named by `_hash`, or by `_mail`, the Message-ID, if its mail would not open.
-- `occasion` is empty, or is the time at which a file was sent again, which makes the same error a new one.
WITH known_errors AS (
    SELECT CONCAT(COALESCE(JSON_VALUE(record, '$._hash'), JSON_VALUE(record, '$._mail')), error) AS file_and_error
    FROM {{ known }} AS known
)

SELECT {{ feed }} AS source, error, record
FROM (
    SELECT
        *,
        CONCAT(COALESCE(JSON_VALUE(record, '$._hash'), JSON_VALUE(record, '$._mail')), error, occasion)
            AS file_and_error
    FROM {{ rejected }}
) AS found
WHERE NOT EXISTS (SELECT 1 FROM {{ known }} AS known WHERE JSON_VALUE(known.record, '$._rejection') = found.id)
    AND NOT EXISTS (SELECT 1 FROM known_errors WHERE known_errors.file_and_error = found.file_and_error)
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY record) = 1
