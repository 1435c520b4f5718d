-- The keys to look up, plus the keys outside the window that the run judges because they were written recently.
-- Those count as if the first pass had seen them in the source, since only such a key can be a finding.
-- `latest` has the log's latest row of each key, and `is_outside` marks those recent writes.
SELECT
    {{ key.columns }},
    LOGICAL_OR(seen_in_source) AS seen_in_source,
    LOGICAL_OR(seen_in_target) AS seen_in_target,
    LOGICAL_OR(repeated_in_target) AS repeated_in_target
FROM (
    SELECT {{ key.columns }}, seen_in_source, seen_in_target, repeated_in_target FROM {{ keys }}
    UNION ALL
    SELECT {{ key.columns }}, TRUE, FALSE, FALSE FROM {{ latest }} WHERE is_outside
)
GROUP BY {{ key.columns }}
