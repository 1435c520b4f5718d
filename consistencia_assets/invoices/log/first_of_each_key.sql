-- A row for each key of the log: the first of its rows in the order `latest_first`. A row that cannot be compared, for
-- want of a column such as the date, is taken only if the key has no other.
-- Rows with NULL in their key belong to no key, so they all stay.
SELECT *
FROM {{ rows }}
WHERE TRUE
QUALIFY
    ROW_NUMBER() OVER (PARTITION BY {{ key.columns }} ORDER BY is_comparable DESC, {{ latest_first }}) = 1
    OR NOT {{ key.is_complete }}
