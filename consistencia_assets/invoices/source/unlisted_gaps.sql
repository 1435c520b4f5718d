-- A row for each open gap whose invoice is not in this run's listing of Syntage.
-- `has_arrived` says that the gap is of a missing invoice ('faltante') which the log has now.
SELECT gap_id, rfc, id, id_original, issuedat, tipo = 'faltante' AND id IN (SELECT id FROM {{ stored }}) AS has_arrived
FROM {{ open_gaps }}
-- The inner condition changes no result. It keeps the warehouse from holding every listed id in memory.
WHERE id NOT IN (SELECT id FROM {{ listed }} WHERE id IN (SELECT id FROM {{ open_gaps }}))
