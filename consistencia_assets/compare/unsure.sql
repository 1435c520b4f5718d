SELECT {record_key} AS record_key, position, expected, found
FROM {differences}
WHERE unsure AND expected IS NOT NULL AND found IS NOT NULL
