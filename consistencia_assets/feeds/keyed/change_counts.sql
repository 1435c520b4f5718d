-- One row for each kind of change that a merge would make, with the number of its keys.
-- `buckets` has the buckets of those keys with commas between them, or is empty if no `bucket` formula is given.
-- A bucket is a number that is worked out from a key, and chooses its partition of the copy.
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
