-- One row for each kind of change that a merge would make, with the number of its keys.
-- `buckets` has the buckets of those keys with commas between them, or is empty if no `bucket` formula is given.
SELECT
    change,
    COUNT(*) AS keys,
    {% if bucket %}
    STRING_AGG(DISTINCT CAST({{ bucket }} AS STRING), ',') AS buckets
    {% else %}
    '' AS buckets
    {% endif %}
FROM {{ changed_keys }} AS changed
GROUP BY change
