-- Deletes each document of the kept listing that the new snapshot lacks under the same shard and sequence number.
-- `renewed` has the shards whose kept documents this run reused. The documents of every other shard are all deleted.
-- Its `since` is the sequence number up to which a shard's history is known to be unchanged. A higher number may have
-- been given to another write, so a kept document with such a number is deleted too.
DELETE FROM {{ kept_documents }} AS kept
WHERE NOT EXISTS (
    SELECT 1
    FROM (
        SELECT listed.shard_id, listed.seq_no
        FROM {{ snapshot }} AS listed
        JOIN {{ renewed }} AS renewed ON renewed.shard_id = listed.shard_id AND listed.seq_no <= renewed.since
    ) AS same
    WHERE same.shard_id = kept.shard_id AND same.seq_no = kept.seq_no
)
