-- A row for each RFC that the log has in one of the given `forms`, trimmed and in lower case.
-- The condition is on the column as it is stored, because BigQuery can then use the log's clustering by RFC.
SELECT DISTINCT {{ folded('stored.rfc') }} AS rfc FROM {{ log }} AS stored WHERE stored.rfc IN UNNEST({{ forms }})
