-- A row for each key that this run does not judge, because its row is still changing.
-- However recently its row changed, a key is judged in three cases: the same mismatch has lasted longer than `settle`,
-- every run since `overdue_before` has found some mismatch of it, or it is missing and already has an open gap as missing.
-- `unsettled` has the mismatches of such rows. `pending_since` is when runs began to find the same mismatch, and
-- `unmatched_since` when they began to find any mismatch of the key.
SELECT record_key
FROM {{ unsettled }}
GROUP BY record_key
HAVING
    MIN(pending_since) >= {{ settled_before }}
    AND MIN(unmatched_since) >= {{ overdue_before }}
    {% if missing_keys %}
    AND NOT (LOGICAL_OR(kind = 'missing') AND record_key IN (SELECT record_key FROM {{ missing_keys }}))
    {% endif %}
