-- A row for each bucket of keys that may hold a suspect. `bucket` is the expression that gives a key its bucket.
-- If the source has each key of a bucket once, the target has the same rows when it has as many rows, with the same
-- checksum. Each row is hashed twice, so that two rows cannot cancel each other out in the XOR by trading a value.
-- A row's `weight` is 1 in the source and -1 in the target, so the weights of a bucket add up to 0 if the counts agree.
-- A bucket that has a row with a NULL in its key is always returned, so that the first pass sees that row.
SELECT bucket
FROM (
    SELECT
        {{ bucket }} AS bucket, weight, FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(row_hash))) AS checksum,
        {{ key.is_complete }} AS has_key
    FROM (
        SELECT {{ key.columns }}, weight, FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({{ key.columns }}, signature))) AS row_hash
        FROM (
            SELECT {{ key.columns }}, 1 AS weight, signature FROM {{ source }}
            UNION ALL
            SELECT {{ key.columns }}, -1, signature FROM {{ target }}
        )
    )
)
GROUP BY bucket
HAVING SUM(weight) != 0 OR BIT_XOR(checksum) != 0 OR NOT LOGICAL_AND(has_key)
{% if source_repeats_a_key %}
-- A key that both sides have twice would pass the test above.
UNION ALL
SELECT {{ bucket }} FROM (SELECT {{ key.columns }} FROM {{ source }} GROUP BY {{ key.columns }} HAVING COUNT(*) > 1)
{% endif %}
