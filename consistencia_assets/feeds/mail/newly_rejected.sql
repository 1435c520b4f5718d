-- A record's id changes with the declaration, so a record is also known if its file had the same error before.
-- The error has the line. A mail that could not be opened has no `_hash`.
WITH faults AS (
    SELECT CONCAT(COALESCE(JSON_VALUE(record, '$._hash'), JSON_VALUE(record, '$._mail')), error) AS fault
    FROM {known} AS known
)

SELECT @layer AS source, error, record
FROM (
    SELECT *, CONCAT(COALESCE(JSON_VALUE(record, '$._hash'), JSON_VALUE(record, '$._mail')), error, occasion) AS fault
    FROM {rejected}
) AS found
WHERE NOT EXISTS (SELECT 1 FROM {known} AS known WHERE JSON_VALUE(known.record, '$._rejection') = found.id)
    AND NOT EXISTS (SELECT 1 FROM faults WHERE faults.fault = found.fault)
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY record) = 1
