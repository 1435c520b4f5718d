SELECT {key}, entry.position, entry.unsure, entry.expected, entry.found
FROM (SELECT {key}, [{entries}] AS entries FROM {pairs}) AS pairs
CROSS JOIN UNNEST(pairs.entries) AS entry
WHERE entry.position IS NOT NULL
