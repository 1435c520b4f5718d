-- Each shard that is renewed, with the number up to which its kept rows still stand for the same writes.
SELECT CAST(SPLIT(one, '/')[OFFSET(0)] AS INT64) AS shard_id, CAST(SPLIT(one, '/')[OFFSET(1)] AS INT64) AS since
FROM UNNEST(@renewed) AS one
