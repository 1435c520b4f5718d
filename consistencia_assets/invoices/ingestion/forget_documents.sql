-- Deletes each kept document that the new snapshot does not have under the same shard and sequence number.
-- `since` is the sequence number up to which a shard's history is known to be unchanged. A higher number may have been
-- given to another write, so a kept row with such a number goes too.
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
