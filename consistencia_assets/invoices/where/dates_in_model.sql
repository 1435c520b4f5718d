SELECT DISTINCT {time modelled.issuedat} AS dated
FROM {model} AS modelled
WHERE LOWER(TRIM(modelled.id, @blanks)) IN UNNEST(@keys)
