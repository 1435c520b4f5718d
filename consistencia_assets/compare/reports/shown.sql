-- The findings of the first `most` keys of each kind. Shorter keys come first, which puts numbers in their order.
SELECT *
FROM (
    SELECT *, DENSE_RANK() OVER (PARTITION BY kind ORDER BY LENGTH(record_key), record_key) AS place
    FROM {{ findings }}
    WHERE kind != 'no_key'
)
WHERE place <= {{ most }}
