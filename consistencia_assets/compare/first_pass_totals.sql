-- A row for each outcome of the first pass, with how many rows of each side had that outcome.
SELECT outcome, CAST(SUM(source_rows) AS INT64) AS source_rows, CAST(SUM(target_rows) AS INT64) AS target_rows
FROM {{ first_pass }}
GROUP BY outcome
