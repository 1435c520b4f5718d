-- One row for each of `rows`, with the selected `values`. Those may include `made_up_key`, which is the row's hash and
-- its number among the rows that have the same hash, as in 9f86d0…-2.
SELECT {{ values }}
FROM (
    SELECT *, CONCAT(row_hash, '-', CAST(ROW_NUMBER() OVER (PARTITION BY row_hash) AS STRING)) AS made_up_key
    FROM (SELECT *, {{ row_hash }} AS row_hash FROM {{ rows }})
) AS keyed
