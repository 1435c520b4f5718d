-- One row for each row of a file that meets the user's condition, with the wanted columns c0, c1 and so on.
-- The condition sees its columns under the names that they have in the file. The wanted columns pass through under
-- other names, because the file may itself have a column that is called c0.
SELECT {% for column in wanted %}consistencia_{{ column }} AS {{ column }}{% if not loop.last %}, {% endif %}{% endfor +%}
FROM (
    SELECT
        {% for value, name in condition_columns %}
        {{ value }} AS {{ name }},
        {% endfor %}
        {% for column in wanted %}
        {{ column }} AS consistencia_{{ column }}{% if not loop.last %},{% endif +%}
        {% endfor %}
    FROM {{ rows }}
) AS file
WHERE {{ where }}
