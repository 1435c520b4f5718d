-- The rows of one side that the other lacks. Of the rows with one signature, those are the ones past the other side's
-- number of them. k0 names a row by its values, and numbers each further copy of it.
SELECT
    CAST(TO_JSON_STRING([
        {% for column in columns %}CAST({{ column }} AS STRING){% if not loop.last %}, {% endif %}{% endfor %}
    ]) AS STRING) || IF(nth > 1, ' (' || CAST(nth AS STRING) || ')', '') AS k0,
    {% for column in columns %}{{ column }}, {% endfor %}
    FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(
        {% for alias, _ in likenesses %}{{ alias }}{% if not loop.last %}, {% endif %}{% endfor %}
    ))) AS likeness
FROM (
    SELECT
        side.*,
        {% for alias, expression in likenesses %}{{ expression }} AS {{ alias }}, {% endfor %}
        ROW_NUMBER() OVER (PARTITION BY side.signature) - unbalanced.{{ other_sides_rows }} AS nth
    FROM {{ rows }} AS side
    JOIN {{ unbalanced }} AS unbalanced ON unbalanced.signature = side.signature
)
WHERE nth > 0
