SELECT {key}, {paired}
FROM {verdicts} AS verdict
JOIN {source_look} AS source USING ({key})
JOIN {target_look} AS target USING ({key})
WHERE verdict.is_unlike AND verdict.source_rows = 1 AND verdict.target_rows = 1
