-- The keys that are too new to judge. A key is judged however often its row is touched if its fault has outlasted
-- `settle`, if no run has found it matching for a long time, or if it is known to be missing.
SELECT record_key
FROM {unsettled}
GROUP BY record_key
HAVING
    MIN(pending_since) >= @settled_before
    AND MIN(unmatched_since) >= @unmatched_too_long_before
    AND NOT (LOGICAL_OR(kind = 'missing') AND record_key IN (SELECT clave FROM {known_missing}))
