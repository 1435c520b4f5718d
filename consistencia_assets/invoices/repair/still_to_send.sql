SELECT *
FROM {planned} AS candidate
WHERE
    left_out IS NULL
    AND NOT EXISTS (SELECT 1 FROM {tracking/gaps/closures.sql} AS closure WHERE closure.gap_id = candidate.gap_id)
