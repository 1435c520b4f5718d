-- A row for each key whose action is among those `wanted`. With `source`, it has the source's key and values as text.
-- With `target`, it has the key as the target writes it, as target_w0 and so on, and a row for each such spelling.
SELECT * FROM (SELECT record_key, differing FROM {{ actions }} WHERE action IN UNNEST({{ wanted }})) AS actions
{% if source %}
JOIN (
    SELECT {{ key.text }} AS record_key {% for name, value in source_values %}, {{ value }} AS {{ name }} {% endfor %}
    FROM {{ source }}
) AS source USING (record_key)
{% endif %}
{% if target %}
JOIN (
    SELECT DISTINCT {{ key.text }} AS record_key {% for name in target_key %}, CAST({{ name }} AS STRING) AS target_{{ name }} {% endfor %}
    FROM {{ target }}
) AS target USING (record_key)
{% endif %}
