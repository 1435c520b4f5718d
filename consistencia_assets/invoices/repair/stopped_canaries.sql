-- The canaries of today's automatic passes that went no further, unless a pass has gone ahead since.
SELECT run_id, gap_id, sent_at
FROM {invoices_reprocess_canaries}
WHERE
    automatico AND sent_at >= @start_of_day AND sent_at <= {warehouse/latest_plausible.sql}
    AND sent_at > (
        SELECT COALESCE(MAX(sent_at), TIMESTAMP '1970-01-01 00:00:00+00')
        FROM {invoices_reprocess_attempts}
        WHERE sent_at >= @start_of_day AND sent_at <= {warehouse/latest_plausible.sql}
    )
