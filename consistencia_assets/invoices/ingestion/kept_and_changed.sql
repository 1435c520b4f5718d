-- A row for each document that was just listed as changed, and for each row of the kept listing that is still valid.
-- `renewed` has the shards of which only the changes were listed. Their kept rows are valid up to the sequence number
-- `since`. `is_kept` marks those rows.
-- `is_presumed` marks those that are presumed to be in the index's window now. For a kept row that is a guess: it is in
-- the new window, and its uuid has not been written again. The guesses are then checked against the cluster, and a
-- wrong one only makes a range of the shard's sequence numbers be listed again.
SELECT *, FALSE AS is_kept, TRUE AS is_presumed FROM {{ changes }}
UNION ALL
SELECT
    {{ kept_columns }},
    TRUE,
    later.uuid IS NULL
    AND kept.issued_micros >= UNIX_MICROS({{ window.lower }}) AND kept.issued_micros < UNIX_MICROS({{ window.end }})
FROM {{ kept_documents }} AS kept
JOIN {{ renewed }} AS renewed ON renewed.shard_id = kept.shard_id AND kept.seq_no <= renewed.since
LEFT JOIN (SELECT DISTINCT shard_id, uuid FROM {{ changes }}) AS later ON later.shard_id = kept.shard_id AND later.uuid = kept.uuid
-- No kept row is used if another run has replaced the listing since this run read its state.
WHERE EXISTS (SELECT 1 FROM {{ kept_state }} WHERE listing_id = {{ kept_id }})
