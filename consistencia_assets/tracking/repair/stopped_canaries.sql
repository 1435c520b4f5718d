-- A row for each canary of today's automatic passes that stopped after their canaries. A pass is one round of repair
-- messages. A pass that goes ahead records attempts, so these are the canaries sent after today's last attempt.
-- Only the `layers`, which share one route, count.
-- A row that is dated after `latest_plausible` was written by a machine whose clock was wrong.
SELECT run_id, gap_id, sent_at
FROM {{ canaries }}
WHERE
    layer IN UNNEST({{ layers }}) AND automatico AND sent_at >= {{ start_of_day }} AND sent_at <= {{ latest_plausible }}
    AND sent_at > (
        SELECT COALESCE(MAX(sent_at), TIMESTAMP '1970-01-01 00:00:00+00')
        FROM {{ attempts }}
        WHERE layer IN UNNEST({{ layers }}) AND sent_at >= {{ start_of_day }} AND sent_at <= {{ latest_plausible }}
    )
