-- Composing a key is slow, and changes no uuid or id.
SELECT DISTINCT {folded logged.uuid} AS uuid, {time logged.issuedat} AS dated
FROM {log} AS logged
WHERE LOWER(TRIM(logged.uuid, @blanks)) IN UNNEST(@keys) OR LOWER(TRIM(logged.id, @blanks)) IN UNNEST(@keys)
