-- One row is a uuid and a date of issue under which the log has a row whose uuid or id matches the pattern.
SELECT DISTINCT {{ folded("logged.uuid") }} AS uuid, {{ as_time("logged.issuedat") }} AS dated
FROM {{ log }} AS logged
WHERE
    REGEXP_CONTAINS(CAST(logged.uuid AS STRING), {{ pattern }})
    OR REGEXP_CONTAINS(CAST(logged.id AS STRING), {{ pattern }})
