-- The log's key columns as every layer compares them: keys trimmed and in lower case, NULL when
-- blank, and times in UTC.
SELECT
    NULLIF(LOWER(TRIM(CAST(logged.uuid AS STRING), @blanks)), '') AS uuid,
    NULLIF(LOWER(TRIM(CAST(logged.id AS STRING), @blanks)), '') AS id,
    NULLIF(LOWER(TRIM(CAST(logged.rfc AS STRING), @blanks)), '') AS rfc,
    CAST(logged.issuedat AS TIMESTAMP) AS issuedat,
    CAST(logged.updatedat AS TIMESTAMP) AS updatedat,
    CAST(logged.load_dts AS TIMESTAMP) AS load_dts,
    CAST(logged.uuid AS STRING) AS uuid_original,
    CAST(logged.id AS STRING) AS id_original,
    CAST(logged.rfc AS STRING) AS rfc_original
FROM {log} AS logged
