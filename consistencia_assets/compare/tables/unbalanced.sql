-- A row for each signature that one side has more often than the other, with how often each has it.
SELECT signature, COUNT(in_source) AS source_rows, COUNT(*) - COUNT(in_source) AS target_rows
FROM (
    SELECT signature, TRUE AS in_source FROM {{ source }}
    UNION ALL
    SELECT signature, NULL FROM {{ target }}
)
GROUP BY signature
HAVING COUNT(*) != 2 * COUNT(in_source)
