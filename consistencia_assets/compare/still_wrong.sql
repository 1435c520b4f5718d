-- The keys of open gaps that have a fault now, perhaps another: a missing row may arrive wrong, or twice.
SELECT
    gap.clave AS record_key, IF(differing.differs, 'different', 'duplicated') AS kind, NULLIF(gap.rfc, '') AS group_name
FROM {gaps} AS gap
JOIN {verdicts} AS verdict USING ({key})
LEFT JOIN (SELECT DISTINCT {key}, TRUE AS differs FROM {differences}) AS differing USING ({key})
WHERE due AND (differing.differs OR source_rows > 1 OR target_rows > 1)
