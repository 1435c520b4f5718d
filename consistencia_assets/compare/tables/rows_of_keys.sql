-- The rows whose key is among the keys that are being looked up.
-- This is EXISTS and not a join, because DuckDB may never finish planning a join of a table with 1,000 columns.
SELECT *
FROM {{ rows }} AS side
WHERE EXISTS (
    SELECT 1
    FROM {{ keys }} AS keys
    WHERE {% for column in key.parts %}keys.{{ column }} = side.{{ column }}{% if not loop.last %} AND {% endif %}{% endfor %}
)
