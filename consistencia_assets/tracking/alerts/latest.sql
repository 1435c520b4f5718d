-- A row for each subject of alerts (a layer or a job), with its current state as JSON: that of its last row in the
-- ledger of alerts. Two machines may have given their rows the same serial number (`secuencia`), and then the later
-- row counts.
SELECT subject, state
FROM {{ alerts }}
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY subject ORDER BY secuencia DESC, recorded_at DESC) = 1
