-- One row: the lowest and the highest value of the missing rows, and how many of the source's values lie between them.
WITH ends AS (
    SELECT MIN(value) AS lowest, MAX(value) AS highest, COUNT(*) AS missing, COUNT(value) AS missing_with_a_value
    FROM {{ missing }}
)
SELECT
    lowest, highest, missing, missing_with_a_value,
    COUNT(IF(value BETWEEN lowest AND highest, 1, NULL)) AS rows_between,
    COUNT(*) AS all_rows
FROM ends
CROSS JOIN {{ source }} AS source
GROUP BY lowest, highest, missing, missing_with_a_value
