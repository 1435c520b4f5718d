-- Three kinds of count in one query, since each query is a job on BigQuery:
--   a row with only a `kind` counts the keys that have a finding of that kind;
--   a row with a `column_name` counts the keys that differ in that column;
--   a row with an `outcome` counts the suspects that had that outcome in the second look, and their rows.
-- The outcomes are `judged`, `no_key` (NULL in the key), `pending` (changed too recently) and `changed_during_run`. A
-- verdict's `counts_in_source` or `counts_in_target` says that the first pass saw the key on that side, and that it is
-- still in the window there.
WITH outcomes AS (
    SELECT
        CASE
            WHEN NOT {{ key.is_complete }} THEN 'no_key'
            {% if pending_keys %}
            WHEN {{ key.text }} IN (SELECT record_key FROM {{ pending_keys }}) THEN 'pending'
            {% endif %}
            WHEN counts_in_source OR counts_in_target THEN 'judged'
            -- The key has left the window since the first pass, but it was seen to match.
            WHEN verdict.source_rows = 1 AND verdict.target_rows = 1 AND differing.differs IS NULL THEN 'judged'
            -- A suspect with no verdict at all gets no outcome, so that the coverage does not add up and the run stops.
            WHEN verdict.due IS NOT NULL THEN 'changed_during_run'
        END AS outcome,
        suspect.source_rows,
        suspect.target_rows
    FROM {{ suspects }} AS suspect
    LEFT JOIN {{ verdicts }} AS verdict USING ({{ key.columns }})
    LEFT JOIN (
        SELECT DISTINCT {{ key.columns }}, TRUE AS differs
        FROM {{ differences }} AS difference
        JOIN {{ verdicts }} AS verdict USING ({{ key.columns }})
        WHERE NOT (counts_in_source OR counts_in_target)
    ) AS differing USING ({{ key.columns }})
)

SELECT kind, column_name, CAST(NULL AS STRING) AS outcome, COUNT(*) AS keys, 0 AS source_rows, 0 AS target_rows
FROM {{ findings }}
WHERE kind != 'no_key'
GROUP BY kind, column_name
UNION ALL
SELECT 'different', NULL, NULL, COUNT(DISTINCT record_key), 0, 0 FROM {{ findings }} WHERE kind = 'different'
UNION ALL
SELECT NULL, NULL, outcome, COUNT(*), CAST(SUM(source_rows) AS INT64), CAST(SUM(target_rows) AS INT64)
FROM outcomes
WHERE outcome IS NOT NULL
GROUP BY outcome
ORDER BY keys DESC, column_name
