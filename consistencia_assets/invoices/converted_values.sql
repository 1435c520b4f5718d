-- Each row of `rows`, with the columns of its compared values, such as the total, converted.
-- `values` has a (column, expression) for each of those columns, and the expression takes the column's place.
SELECT
    * EXCEPT ({% for column, _ in values %}{{ column }}{% if not loop.last %}, {% endif %}{% endfor %})
    {% for column, expression in values %}
    , {{ expression }} AS {{ column }}
    {% endfor %}
FROM {{ rows }}
