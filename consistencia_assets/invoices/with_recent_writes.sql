-- The keys that are sought, and those outside the window that the run judges too.
SELECT
    {key},
    LOGICAL_OR(listed_in_source) AS listed_in_source,
    LOGICAL_OR(listed_in_target) AS listed_in_target,
    LOGICAL_OR(repeated_in_target) AS repeated_in_target
FROM (
    SELECT {key}, listed_in_source, listed_in_target, repeated_in_target FROM {sought}
    UNION ALL
    SELECT {key}, TRUE, FALSE, FALSE FROM {latest} WHERE is_outside
)
GROUP BY {key}
