-- A row for each shard whose kept rows are being renewed. Its kept rows with a sequence number up to `since` still
-- represent the same writes. A parameter can only be a list of texts, so `shards` has texts of the form 'id/since'.
SELECT CAST(SPLIT(shard, '/')[OFFSET(0)] AS INT64) AS shard_id, CAST(SPLIT(shard, '/')[OFFSET(1)] AS INT64) AS since
FROM UNNEST({{ shards }}) AS shard
