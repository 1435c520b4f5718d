-- The log's snapshot: a row for each key, taken from `latest`, which has each key's latest row in the window.
-- Rows that cannot be compared are left out only here, after the sort. Leaving them out before it would make DuckDB
-- trim and lower-case every key twice.
SELECT {% for column in columns %}{{ column }}{% if not loop.last %}, {% endif %}{% endfor %}

FROM {{ latest }}
WHERE is_comparable AND {{ is_wanted }}
