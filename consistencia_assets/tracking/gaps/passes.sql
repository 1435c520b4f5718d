-- A row for each pass of repairs, the oldest first, with what became of its messages. A pass here is all the messages
-- that were sent under one `tag`, a label that the person may give. A pass is shown if it has sent a message since
-- `since`, or if one of its gaps is still open. `arrival_due` is when a gap's last message should have arrived.
-- A message with no gap was sent for an anomaly: a record that is in the copy, but out of date or misplaced. Nothing
-- looks an anomaly up, so only the next run can tell whether that message arrived.
SELECT
    attempt.tag,
    COUNT(*) AS sent,
    COUNT(IF(closure.evidencia = 'encontrado', 1, NULL)) AS arrived,
    COUNT(gap.gap_id) AS pending,
    COUNT(IF(attempt.gap_id IS NULL, 1, NULL)) AS anomalies,
    -- The messages that are not known to have arrived, and whose time to arrive is not over yet.
    COUNT(IF(
        IF(attempt.gap_id IS NULL, TIMESTAMP_ADD(attempt.sent_at, INTERVAL attempt.wait SECOND), gap.arrival_due)
        > {{ now }},
        1,
        NULL
    )) AS on_their_way
FROM (
    -- A record that was sent twice under one tag counts once. `wait` is how many seconds its message may take.
    SELECT tag, gap_id, MAX(sent_at) AS sent_at, MAX({{ arrival_seconds }}) AS wait
    FROM {{ attempts }}
    GROUP BY tag, gap_id, rfc, id
) AS attempt
LEFT JOIN {{ open_gaps }} AS gap ON gap.gap_id = attempt.gap_id
LEFT JOIN (
    SELECT gap_id, MIN(evidencia) AS evidencia FROM {{ closures }} GROUP BY gap_id
) AS closure ON closure.gap_id = attempt.gap_id
GROUP BY attempt.tag
HAVING MAX(attempt.sent_at) >= {{ since }} OR COUNT(gap.gap_id) > 0
ORDER BY MAX(attempt.sent_at), attempt.tag
