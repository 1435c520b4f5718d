-- Each RFC of either snapshot, with its size on both.
SELECT rfc, CAST(SUM(pairs) AS INT64) AS pairs, CAST(SUM(documents) AS INT64) AS documents
FROM (
    SELECT rfc, COUNT(*) AS pairs, 0 AS documents FROM {log_snapshot} GROUP BY rfc
    UNION ALL
    SELECT rfc, 0, COUNT(*) FROM {layers/ingestion/window_documents.sql} GROUP BY rfc
)
GROUP BY rfc
