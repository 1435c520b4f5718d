-- The only row has the counts from which find_due (due.py) decides whether an automatic pass may send.
-- A pass is one round of repair messages. It is automatic if nobody watches it, and stopped if it sent its canaries and
-- nothing more. `chosen_gaps` has the open gaps that an automatic pass is about, and those that have no reason to be
-- left out are due.
-- A message that is dated after `latest_plausible` was sent by a machine whose clock was wrong.
SELECT
    COUNT(*) AS due,
    MIN(found_at) AS oldest_found_at,
    -- A hash of the due gaps and their attempts that does not depend on their order. 15 hex digits fit in an INT64.
    BIT_XOR(
        CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5(CONCAT(gap_id, CAST(attempts AS STRING)))), 1, 15)) AS INT64)
    ) AS fingerprint,
    -- The gaps that were sent for repair, and whose outcome is not known yet. A repair is known to have failed once a
    -- lookup finds the gap still there (`last_missed`) after the message should have arrived (`arrival_due`).
    (
        SELECT COUNT(*)
        FROM {{ states }}
        WHERE estado = 'en_reproceso' AND last_missed < arrival_due AND last_sent <= {{ latest_plausible }}
    ) AS to_verify,
    -- Only automatic passes count towards the daily limit, which all routes share.
    (SELECT COUNT(*) FROM {{ attempts }} WHERE automatico AND sent_at >= {{ start_of_day }}) AS sent_today,
    -- A recent message of any pass for these `layers` shows that the pass may still be under way.
    (
        SELECT COUNT(*)
        FROM (SELECT layer, sent_at FROM {{ attempts }} UNION ALL SELECT layer, sent_at FROM {{ canaries }})
        WHERE layer IN UNNEST({{ layers }}) AND sent_at > {{ under_way_since }} AND sent_at <= {{ latest_plausible }}
    ) AS recent_messages,
    (SELECT COUNT(DISTINCT run_id) FROM {{ stopped_canaries }}) AS stopped_passes
FROM {{ chosen_gaps }}
WHERE left_out IS NULL
