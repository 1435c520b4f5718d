-- The faults of rows that are still changing, each with the time of the first of the runs in a row that found it.
-- A fault is the same while the copy's value stays the same: the copy has then not even received the earlier change.
WITH faults AS (
    SELECT
        record_key,
        kind,
        column_name,
        TO_HEX(MD5(CAST(TO_JSON_STRING([record_key, kind, COALESCE(column_name, ''), COALESCE(found, '')]) AS STRING)))
            AS fingerprint
    FROM (SELECT {record_key} AS record_key, kind, column_name, found FROM {compare/faults.sql} WHERE NOT due)
)

SELECT
    record_key, kind, column_name, fingerprint,
    LEAST(COALESCE(earlier.since, @now), @now) AS pending_since,
    LEAST(COALESCE(of_key.since, @now), @now) AS unmatched_since
FROM faults
LEFT JOIN (
    SELECT fingerprint, MIN(pending_since) AS since FROM {earlier_unsettled} GROUP BY fingerprint
) AS earlier USING (fingerprint)
LEFT JOIN (
    SELECT record_key, MIN(unmatched_since) AS since FROM {earlier_unsettled} GROUP BY record_key
) AS of_key USING (record_key)
