-- A row for each mismatch of a row that is still changing, with the times since which runs have kept finding it.
-- A mismatch is one thing that is wrong with a key: it is missing, surplus or duplicated, or a column differs.
-- `earlier` is this same table as the previous run left it. A mismatch counts as the same one while the copy's value
-- (`found`) stays the same. The source may have changed again, but the copy has not even received the earlier change.
-- `pending_since` is when runs began to find this mismatch, and `unmatched_since` when they began to find any mismatch
-- of this key.
WITH unsettled AS (
    SELECT
        record_key,
        kind,
        column_name,
        TO_HEX(MD5(CAST(TO_JSON_STRING([record_key, kind, COALESCE(column_name, ''), COALESCE(found, '')]) AS STRING)))
            AS fingerprint
    FROM (SELECT {{ key.text }} AS record_key, kind, column_name, found FROM {{ mismatches }} WHERE NOT due)
)

{% if earlier %}
SELECT
    record_key, kind, column_name, fingerprint,
    LEAST(COALESCE(same_mismatch.since, {{ now }}), {{ now }}) AS pending_since,
    LEAST(COALESCE(same_key.since, {{ now }}), {{ now }}) AS unmatched_since
FROM unsettled
LEFT JOIN (
    SELECT fingerprint, MIN(pending_since) AS since FROM {{ earlier }} GROUP BY fingerprint
) AS same_mismatch USING (fingerprint)
LEFT JOIN (
    SELECT record_key, MIN(unmatched_since) AS since FROM {{ earlier }} GROUP BY record_key
) AS same_key USING (record_key)
{% else %}
SELECT *, CAST({{ now }} AS TIMESTAMP) AS pending_since, CAST({{ now }} AS TIMESTAMP) AS unmatched_since FROM unsettled
{% endif %}
