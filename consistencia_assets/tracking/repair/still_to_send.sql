-- One row is a planned Candidate that is to be sent: the plan does not leave it out, and no lookup has closed its gap.
SELECT * EXCEPT (left_out)
FROM {{ planned }} AS candidate
WHERE
    left_out IS NULL
    AND NOT EXISTS (SELECT 1 FROM {{ closures }} AS closure WHERE closure.gap_id = candidate.gap_id)
