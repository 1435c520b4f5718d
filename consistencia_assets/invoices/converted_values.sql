-- The same rows, with each value column replaced by an expression that converts it. `values` has (column, expression).
SELECT
    * EXCEPT ({% for column, _ in values %}{{ column }}{% if not loop.last %}, {% endif %}{% endfor %})
    {% for column, expression in values %}
    , {{ expression }} AS {{ column }}
    {% endfor %}
FROM {{ rows }}
