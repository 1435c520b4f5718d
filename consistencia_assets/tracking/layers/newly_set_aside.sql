-- A row for each record that this run could not compare, and that no earlier run has put in the quarantine.
SELECT DISTINCT found.source, found.error, found.record
FROM {{ set_aside }} AS found
WHERE NOT EXISTS (
    SELECT 1 FROM {{ quarantine }} AS known WHERE known.source = found.source AND known.record = found.record
)
