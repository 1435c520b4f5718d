-- What became of the messages sent under each tag. One is on its way until its arrival is due. An
-- anomaly is no gap, so only the next run can tell whether it arrived.
SELECT
    attempt.tag,
    COUNT(*) AS sent,
    COUNT(IF(closure.evidencia = 'encontrado', 1, NULL)) AS arrived,
    COUNT(gap.gap_id) AS pending,
    COUNT(IF(attempt.gap_id IS NULL, 1, NULL)) AS anomalies,
    COUNT(IF(
        IF(attempt.gap_id IS NULL, TIMESTAMP_ADD(attempt.sent_at, INTERVAL attempt.wait SECOND), gap.arrival_due)
        > @now,
        1,
        NULL
    )) AS on_their_way
FROM (
    SELECT tag, gap_id, MAX(sent_at) AS sent_at, MAX({arrival_seconds}) AS wait
    FROM {invoices_reprocess_attempts}
    GROUP BY tag, gap_id, rfc, id
) AS attempt
LEFT JOIN {tracking/gaps/states.sql} AS gap ON gap.gap_id = attempt.gap_id
LEFT JOIN (
    SELECT gap_id, MIN(evidencia) AS evidencia FROM {tracking/gaps/closures.sql} GROUP BY gap_id
) AS closure ON closure.gap_id = attempt.gap_id
GROUP BY attempt.tag
HAVING MAX(attempt.sent_at) >= @since OR COUNT(gap.gap_id) > 0
ORDER BY MAX(attempt.sent_at), attempt.tag
