-- One row is one of the `gaps`, with the `record_key` and the `kind` under which comparison_differences has its values.
-- Only two kinds of gap have values. For a gap that has none, one of those two columns is NULL.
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
