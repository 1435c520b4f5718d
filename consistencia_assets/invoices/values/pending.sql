-- The keys with a difference that may still be on its way, and so is not judged by this run.
SELECT DISTINCT {key}
FROM {value_pairs} AS pair
JOIN {differences} AS difference USING ({key})
JOIN (SELECT {key} FROM {verdicts} WHERE counts_in_source) AS counted USING ({key})
WHERE NOT due AND {judged}
