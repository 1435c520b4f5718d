-- One row for each row of the copy whose stored bucket is not the bucket that the declared key gives it.
-- A bucket is a number that is worked out from a row's key, and chooses the row's partition.
SELECT 1 AS one
FROM (SELECT {{ key }}, stored._key_bucket AS bucket FROM {{ target }} AS stored) AS keyed
WHERE bucket IS DISTINCT FROM {{ right_bucket }}
