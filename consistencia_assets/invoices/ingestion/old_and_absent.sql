SELECT DISTINCT
    {invoices/ingestion/own_index.sql} AS own_index,
    {invoices/ingestion/hour_of_issue.sql} AS hour,
    {invoices/ingestion/is_rewritten.sql} AS is_rewritten
FROM {located}
WHERE NOT (present OR in_own_index) AND issuedat < @pruned_before
