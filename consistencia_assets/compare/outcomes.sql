-- What became of the rows that were read. After the second look, this takes the place of the outcome `suspect`.
SELECT
    CASE
        WHEN NOT {has_key} THEN 'no_key'
        WHEN {record_key} IN (SELECT record_key FROM {pending_keys}) THEN 'pending'
        WHEN counts_in_source OR counts_in_target THEN 'judged'
        WHEN NOT is_unlike AND verdict.source_rows = 1 AND verdict.target_rows = 1 THEN 'judged'
        WHEN verdict.due IS NOT NULL THEN 'changed_during_run'
    END AS outcome,
    suspect.source_rows,
    suspect.target_rows
FROM {suspects} AS suspect
LEFT JOIN {verdicts} AS verdict USING ({key})
