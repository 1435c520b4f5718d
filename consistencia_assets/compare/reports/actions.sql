-- A row for each key that has a finding, with what would mend it: delete, insert, update, replace or none.
-- For a duplicated key, `expected` is the number of the source's rows. `differing` is a JSON array of columns' names.
SELECT
    record_key,
    CASE
        WHEN LOGICAL_OR(kind = 'surplus') THEN 'delete'
        WHEN LOGICAL_OR(kind = 'duplicated' AND expected != '1') THEN 'none'
        WHEN LOGICAL_OR(kind = 'duplicated') THEN IF({{ may_replace }}, 'replace', 'none')
        WHEN LOGICAL_OR(kind = 'missing') THEN 'insert'
        ELSE 'update'
    END AS action,
    CAST(TO_JSON_STRING(ARRAY_AGG(COALESCE(column_name, ''))) AS STRING) AS differing
FROM {{ findings }}
WHERE kind != 'no_key'
GROUP BY record_key
