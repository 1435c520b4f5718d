SELECT
    rfc, uuid, COUNT(*) AS intentos,
    TIMESTAMP_ADD(MAX(sent_at), INTERVAL @settle_seconds SECOND) > @now
    AND (@tag = '' OR LOGICAL_OR(LOWER(tag) = LOWER(@tag))) AS is_on_its_way
FROM {invoices_reprocess_attempts}
WHERE gap_id IS NULL
GROUP BY rfc, uuid
