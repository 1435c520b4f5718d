-- What the sensor asks: how many gaps are due, a fingerprint of which, and how many went out today.
SELECT
    COUNT(*) AS due,
    BIT_XOR(
        CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5(CONCAT(gap_id, CAST(intentos AS STRING)))), 1, 15)) AS INT64)
    ) AS fingerprint,
    (
        SELECT COUNT(*) FROM {invoices_reprocess_attempts} WHERE automatico AND sent_at >= @start_of_day
    ) AS sent_today
FROM {invoices/repair/chosen_gaps.sql}
WHERE left_out IS NULL
