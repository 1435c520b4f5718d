-- One row for each key that a proof is about to write or delete, and for each kind of finding that the key had.
-- `findings` has a row for each column that differs, so `column_names` gathers those columns.
SELECT
    {{ feed }} AS feed,
    record_key,
    kind,
    STRING_AGG(DISTINCT column_name, ', ' ORDER BY column_name) AS column_names
FROM {{ findings }}
WHERE record_key IN (SELECT record_key FROM {{ changed_keys }})
GROUP BY record_key, kind
