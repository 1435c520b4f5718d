SELECT uuid, rfc
FROM {located} AS pair
LEFT JOIN {pruned_hours} AS pruned
    ON pruned.own_index = {invoices/ingestion/own_index.sql} AND pruned.hour = {invoices/ingestion/hour_of_issue.sql}
    AND pruned.is_rewritten = {invoices/ingestion/is_rewritten.sql}
WHERE NOT (present OR in_own_index) AND issuedat < @pruned_before AND (@retention_is_set OR pruned.hour IS NOT NULL)
