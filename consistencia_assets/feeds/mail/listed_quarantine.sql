-- The query that the check on a mail feed's quarantine shows, for a person to run: every record that the feed has
-- rejected, the latest first. `error` names the file and the line, and `record` has the cells.
SELECT run_at, JSON_VALUE(record, '$._mail') AS mail, error, record FROM {{ quarantine }} WHERE source = {{ feed }} ORDER BY run_at DESC
