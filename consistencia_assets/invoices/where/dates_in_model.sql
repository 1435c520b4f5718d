-- One row is a date of issue under which the model has a row whose id matches the pattern.
SELECT DISTINCT {{ as_time("modelled.issuedat") }} AS dated
FROM {{ model }} AS modelled
WHERE REGEXP_CONTAINS(CAST(modelled.id AS STRING), {{ pattern }})
