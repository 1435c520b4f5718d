SELECT
    NULLIF(LOWER(TRIM(CAST(modelled.id AS STRING), @blanks)), '') AS id,
    NULLIF(LOWER(TRIM(CAST(modelled.rfc AS STRING), @blanks)), '') AS rfc,
    CAST(modelled.issuedat AS TIMESTAMP) AS issuedat,
    CAST(modelled.updatedat AS TIMESTAMP) AS updatedat
FROM {model} AS modelled
