-- A row for each key that this run does not judge, because its row is still changing.
-- `unsettled` has the mismatches of the rows that changed within the settle time. `pending_since` is when runs began to
-- find the same mismatch, and `unmatched_since` when they began to find any mismatch of the key.
-- A row that changes all the time would never be judged, so its key is judged all the same in three cases:
--   the same mismatch has lasted longer than the settle time, that is, since before `settled_before`;
--   the key has had one mismatch or another since before `overdue_before`, which is at least a week ago;
--   the key is missing, and is among `missing_keys`, which already have an open gap as missing.
SELECT record_key
FROM {{ unsettled }}
GROUP BY record_key
HAVING
    MIN(pending_since) >= {{ settled_before }}
    AND MIN(unmatched_since) >= {{ overdue_before }}
    {% if missing_keys %}
    AND NOT (LOGICAL_OR(kind = 'missing') AND record_key IN (SELECT record_key FROM {{ missing_keys }}))
    {% endif %}
