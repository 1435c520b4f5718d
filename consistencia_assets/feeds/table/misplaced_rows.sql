-- One row for each row of the copy whose stored bucket is not the bucket that the declared key gives it.
SELECT 1 AS one
FROM (SELECT {{ key }}, stored._key_bucket AS bucket FROM {{ target }} AS stored) AS keyed
WHERE bucket IS DISTINCT FROM {{ right_bucket }}
