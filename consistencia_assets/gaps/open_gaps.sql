SELECT *
FROM {gaps/states.sql}
WHERE layer = @layer AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
