DELETE FROM {kept_documents} AS kept
WHERE NOT EXISTS (
    SELECT 1
    FROM (
        SELECT listed.shard_id, listed.seq_no
        FROM {index_snapshot} AS listed
        JOIN {invoices/ingestion/renewed.sql} AS renewed ON renewed.shard_id = listed.shard_id AND listed.seq_no <= renewed.since
    ) AS same
    WHERE same.shard_id = kept.shard_id AND same.seq_no = kept.seq_no
)
