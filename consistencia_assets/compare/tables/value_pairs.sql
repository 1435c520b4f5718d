-- A row for each key whose values must be compared column by column, with both sides' values beside each other.
-- That is a key which each side has exactly once, and whose two signatures differ.
WITH differing AS (
    SELECT {{ key.columns }}
    FROM (
        SELECT {{ key.columns }}, TRUE AS in_source, signature FROM {{ source }}
        UNION ALL
        SELECT {{ key.columns }}, NULL, signature FROM {{ target }}
    )
    GROUP BY {{ key.columns }}
    HAVING COUNT(*) = 2 AND COUNT(in_source) = 1 AND MIN(signature) != MAX(signature)
)

SELECT {{ key.columns }} {% for columns in paired %}, {{ columns }}{% endfor %}

FROM differing
JOIN {{ source }} AS source USING ({{ key.columns }})
JOIN {{ target }} AS target USING ({{ key.columns }})
