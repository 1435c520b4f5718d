-- Every pair of either snapshot, except those that plainly match: in the log, with one document,
-- up to date and in its own index. Only suspects get a second look.
WITH both_sides AS (
    SELECT
        uuid, rfc, 1 AS logged, 0 AS documents, 0 AS at_home,
        IF(load_dts >= @settled_before, NULL, UNIX_MICROS(updatedat)) AS log_updated,
        NULL AS document_updated
    FROM {log_snapshot}
    UNION ALL
    SELECT
        document.uuid, document.rfc, 0, 1, IF(home.rfc IS NULL, 0, 1),
        NULL,
        -- As new as can be where the index has no `updatedat`, or every pair would be a suspect.
        IF(NOT home.has_updatedat, 9223372036854775807, UNIX_MICROS(document.updatedat))
    FROM {layers/ingestion/window_documents.sql} AS document
    LEFT JOIN {homes} AS home ON home.rfc = document.rfc AND home.index_name = document.index_name
),

pairs AS (
    SELECT
        uuid,
        rfc,
        MAX(logged) = 1 AS logged,
        CAST(SUM(documents) AS INT64) AS documents,
        MAX(at_home) = 1 AND COALESCE(
            DIV(MAX(document_updated), 1000000) >= DIV(MAX(log_updated), 1000000),
            MAX(log_updated) IS NULL
        ) AS sound
    FROM both_sides
    GROUP BY uuid, rfc
)

SELECT uuid, rfc, logged, documents, logged AND NOT sound AS in_doubt
FROM pairs
WHERE NOT (logged AND sound AND documents = 1)
