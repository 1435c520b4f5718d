SELECT DISTINCT {layers/ingestion/own_index.sql} AS own_index, {layers/ingestion/hour_of_issue.sql} AS hour
FROM {located}
WHERE NOT (present OR at_home) AND issuedat < @pruned_before
