-- One row is one of the `gaps`, with the `record_key` and the `kind` by which to find it in comparison_differences, the
-- report table that has what each side held. Only gaps for a wrong value or a duplicate are looked for there. For a gap
-- with no stored values, `record_key` or `kind` is NULL, so that it joins no row.
-- `published_keys` has, for each layer, the expression that makes the `record_key` from a gap's columns.
SELECT
    *,
    CASE layer
        {% for layer, published_key in published_keys %}
        WHEN {{ layer }} THEN {{ published_key }}
        {% endfor %}
    END AS record_key,
    CASE tipo WHEN 'diferente' THEN 'different' WHEN 'duplicado' THEN 'duplicated' END AS kind
FROM {{ gaps }}
