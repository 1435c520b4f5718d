-- A row for each finding, with the columns of FINDINGS in findings.py. There are two kinds:
--   the `mismatches`, which are all that is wrong with any key, less those of `pending_keys`, whose rows changed too
--   recently to be judged;
--   the suspects with NULL in their key.
-- `expected` is the source's value and `found` the target's. Only for the kind 'different' are they data, and not
-- numbers of rows, so only there does `show_values` hide them.
-- `source` and `target` are the rows of the second look. They give each key its group, the source's where it has one.
WITH grouped AS (
    SELECT {{ key.columns }}, COALESCE(MIN(in_source), MIN(in_target)) AS group_name
    FROM (
        SELECT {{ key.columns }}, group_name AS in_source, CAST(NULL AS STRING) AS in_target FROM {{ source }}
        UNION ALL
        SELECT {{ key.columns }}, NULL, group_name FROM {{ target }}
    )
    WHERE COALESCE(in_source, in_target) IS NOT NULL
    GROUP BY {{ key.columns }}
)

SELECT
    {{ key.text }} AS record_key,
    kind,
    column_name,
    IF({{ show_values }} OR kind != 'different', expected, NULL) AS expected,
    IF({{ show_values }} OR kind != 'different', found, NULL) AS found,
    group_name
FROM {{ mismatches }} AS mismatch
LEFT JOIN grouped USING ({{ key.columns }})
{% if pending_keys %}
WHERE {{ key.text }} NOT IN (SELECT record_key FROM {{ pending_keys }})
{% endif %}
UNION ALL
-- Rows with NULL in their key cannot be told apart, so all those that agree in the rest of the key are one finding.
SELECT
    {% if key.names | length > 1 %}{{ key.text }}{% else %}NULL{% endif %}, 'no_key', NULL,
    CAST(source_rows AS STRING), CAST(target_rows AS STRING), NULL
FROM {{ suspects }}
WHERE NOT {{ key.is_complete }}
