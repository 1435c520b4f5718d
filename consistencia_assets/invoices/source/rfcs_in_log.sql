-- The condition is on the bare column, by which the log is clustered.
SELECT DISTINCT {folded stored.rfc} AS rfc FROM {log} AS stored WHERE stored.rfc IN UNNEST(@spellings)
