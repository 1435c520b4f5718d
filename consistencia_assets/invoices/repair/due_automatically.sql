-- How many gaps are due, a fingerprint of which, how many wait to be verified, and what has been sent lately.
SELECT
    COUNT(*) AS due,
    BIT_XOR(
        CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5(CONCAT(gap_id, CAST(intentos AS STRING)))), 1, 15)) AS INT64)
    ) AS fingerprint,
    -- The first look after a message is overdue is recorded, and so ends the wait for it.
    (
        SELECT COUNT(*)
        FROM {tracking/gaps/states.sql}
        WHERE
            layer IN UNNEST(@layers) AND estado = 'en_reproceso'
            AND last_missed < arrival_due AND last_sent <= {warehouse/latest_plausible.sql}
    ) AS to_verify,
    (
        SELECT COUNT(*) FROM {invoices_reprocess_attempts} WHERE automatico AND sent_at >= @start_of_day
    ) AS sent_today,
    (
        SELECT COUNT(*)
        FROM (
            SELECT sent_at FROM {invoices_reprocess_attempts} UNION ALL SELECT sent_at FROM {invoices_reprocess_canaries}
        )
        WHERE sent_at > @under_way_since AND sent_at <= {warehouse/latest_plausible.sql}
    ) AS recent_messages,
    (SELECT COUNT(DISTINCT run_id) FROM {invoices/repair/stopped_canaries.sql}) AS stopped_passes
FROM {invoices/repair/chosen_gaps.sql}
WHERE left_out IS NULL
