-- What the proof found wrong with each key that is now written or deleted.
SELECT
    @layer AS feed,
    record_key,
    kind,
    STRING_AGG(DISTINCT column_name, ', ' ORDER BY column_name) AS column_names
FROM {findings}
WHERE record_key IN (SELECT record_key FROM {changed_keys})
GROUP BY record_key, kind
