WITH pairs AS (
    SELECT {key}, [{entries}] AS entries
    FROM {verdicts} AS verdict
    JOIN {source_look} AS source USING ({key})
    JOIN {target_look} AS target USING ({key})
    WHERE verdict.is_unlike AND verdict.source_rows = 1 AND verdict.target_rows = 1
)

SELECT {key}, entry.position, entry.unsure, entry.expected, entry.found
FROM pairs
CROSS JOIN UNNEST(pairs.entries) AS entry
WHERE entry.position IS NOT NULL
