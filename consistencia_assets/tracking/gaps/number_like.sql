-- The different values of the `columns` of `rows` that match `pattern`, in the one column `name`.
SELECT DISTINCT name
FROM (
    {% for column in columns %}
    {% if not loop.first %}UNION ALL{% endif %}
    SELECT {{ column }} AS name FROM {{ rows }} WHERE layer IN UNNEST({{ layers }})
    {% endfor %}
) AS names
WHERE REGEXP_CONTAINS(name, {{ pattern }})
