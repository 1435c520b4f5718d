-- The keys that are too new to judge. One whose fault has outlasted `settle`, or that is known to be missing, is judged
-- however often its row is touched.
SELECT record_key
FROM {unsettled}
GROUP BY record_key
HAVING
    MIN(pending_since) >= @settled_before
    AND NOT (LOGICAL_OR(kind = 'missing') AND record_key IN (SELECT clave FROM {known_missing}))
