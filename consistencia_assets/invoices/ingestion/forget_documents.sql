-- Deletes each document of the kept listing that the new snapshot did not take from it, which `is_kept` shows.
DELETE FROM {{ kept_documents }} AS kept
WHERE NOT EXISTS (
    SELECT 1
    FROM (SELECT shard_id, seq_no FROM {{ snapshot }} WHERE is_kept) AS same
    WHERE same.shard_id = kept.shard_id AND same.seq_no = kept.seq_no
)
