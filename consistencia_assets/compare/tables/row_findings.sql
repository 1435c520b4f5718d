-- A finding for each row that only one side has, with the columns of FINDINGS in findings.py.
SELECT
    k0 AS record_key, kind, CAST(NULL AS STRING) AS column_name, CAST(NULL AS STRING) AS expected,
    CAST(NULL AS STRING) AS found, CAST(NULL AS STRING) AS group_name
FROM (
    SELECT k0, 'missing' AS kind FROM {{ source }}
    UNION ALL
    SELECT k0, 'surplus' FROM {{ target }}
)
