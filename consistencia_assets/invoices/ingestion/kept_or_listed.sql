-- What was just listed, and the kept rows. Those are presumed still true if they are in the window and their uuid has
-- not been written again. A wrong guess only fails its proof.
SELECT *, TRUE AS is_presumed FROM {index_changes}
UNION ALL
SELECT
    {kept_columns},
    later.uuid IS NULL AND kept.issued_micros >= UNIX_MICROS(@window_lower) AND kept.issued_micros < UNIX_MICROS(@window_end)
FROM {kept_documents} AS kept
JOIN {invoices/ingestion/renewed.sql} AS renewed ON renewed.shard_id = kept.shard_id AND kept.seq_no <= renewed.since
LEFT JOIN (SELECT DISTINCT shard_id, uuid FROM {index_changes}) AS later ON later.shard_id = kept.shard_id AND later.uuid = kept.uuid
-- None, if another run has replaced them since their marks were read.
WHERE EXISTS (SELECT 1 FROM {kept_state} WHERE listing_id = @kept_id)
