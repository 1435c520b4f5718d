-- The documents of the new snapshot that the kept listing does not have yet.
-- A document without a shard_id is from an index whose listing cannot be kept, so it is left out.
SELECT *
FROM {{ snapshot }} AS listed
WHERE
    shard_id IS NOT NULL
    AND NOT EXISTS (
        SELECT 1 FROM {{ kept_documents }} AS kept WHERE kept.shard_id = listed.shard_id AND kept.seq_no = listed.seq_no
    )
