-- The only row counts the recent canaries of the `layers` that others sent before the pass `pass_id` sent its own.
-- A pass is one round of repair messages, and the ledger of canaries has its id in `run_id`.
-- A pass whose canaries were sent before `under_way_since` is taken to have ended, so they are not counted.
-- If two passes sent theirs at the same instant, the one with the smaller id counts as the earlier.
SELECT COUNT(*) AS canaries
FROM {{ canaries }} AS other
CROSS JOIN (SELECT MIN(sent_at) AS sent_at FROM {{ canaries }} WHERE run_id = {{ pass_id }}) AS own
WHERE
    other.layer IN UNNEST({{ layers }}) AND other.sent_at > {{ under_way_since }}
    AND (other.sent_at < own.sent_at OR (other.sent_at = own.sent_at AND other.run_id < {{ pass_id }}))
