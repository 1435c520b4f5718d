-- A row for each key of the log: the first in the order `latest_first`, taken from the rows that can be compared if the
-- key has any. Rows with NULL in their key belong to no key, so they all stay.
SELECT *
FROM {{ rows }}
WHERE TRUE
QUALIFY
    ROW_NUMBER() OVER (PARTITION BY {{ key.columns }} ORDER BY is_comparable DESC, {{ latest_first }}) = 1
    OR NOT {{ key.is_complete }}
