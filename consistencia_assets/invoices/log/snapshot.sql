-- The log's snapshot: a row for each key, taken from `latest`, which has each key's latest row in the window.
-- `is_wanted` limits the rows to the run's RFCs, unless `latest` is limited already.
-- A row `is_comparable` if no column that the layer needs is NULL. The others are left out only here, after the sort
-- that finds the latest rows. Leaving them out before it would make DuckDB trim and lower-case every key twice.
SELECT {% for column in columns %}{{ column }}{% if not loop.last %}, {% endif %}{% endfor %}

FROM {{ latest }}
WHERE is_comparable AND {{ is_wanted }}
