-- The rows with one more column, `signature`: a hash of their values, each in the form in which it is compared.
-- The form of a value is one in which equal values look alike, such as a number without its trailing zeros.
-- With no values to compare, every signature is 0.
-- `unreliable_nulls` are the columns in which the other side's read cannot tell NULL from a value. A row with NULL in
-- one of them gets a NULL signature, which makes its key a suspect.
{% if forms %}
SELECT
    * EXCEPT ({% for form in forms %}{{ form.alias }}{% if not loop.last %}, {% endif %}{% endfor %}),
    {% if unreliable_nulls %}
    IF({% for column in unreliable_nulls %}{{ column }} IS NULL OR {% endfor %}FALSE, NULL, 0) +
    {% endif %}
    FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(
        {% for form in forms %}{{ form.alias }}{% if not loop.last %}, {% endif %}{% endfor %}
    ))) AS signature
-- The forms are columns of a subquery because DuckDB's translation of the hash names each of them several times.
FROM (SELECT * {% for form in forms %}, {{ form.expression }} AS {{ form.alias }}{% endfor %} FROM {{ rows }})
{% else %}
SELECT *, 0 AS signature FROM {{ rows }}
{% endif %}
