-- What each pair in doubt turns out to be, given every document of its uuid at any date.
WITH pairs AS (
    SELECT pair.*
    FROM {log_snapshot} AS pair
    JOIN {suspects} AS suspect ON suspect.uuid = pair.uuid AND suspect.rfc = pair.rfc AND suspect.in_doubt
    WHERE NOT EXISTS (SELECT 1 FROM {moved_out} AS gone WHERE gone.uuid = pair.uuid AND gone.rfc = pair.rfc)
),

documents AS (
    SELECT *
    FROM {layers/ingestion/known_documents.sql}
    WHERE uuid IN (SELECT uuid FROM {suspects} WHERE in_doubt)
),

judged AS (
    SELECT
        pair.uuid,
        pair.rfc,
        pair.issuedat,
        pair.updatedat,
        pair.load_dts,
        COUNT(document.uuid) > 0 AS loaded,
        COUNT(IF(document.rfc = pair.rfc, 1, NULL)) > 0 AS present,
        COUNT(home.rfc) > 0 AS at_home,
        MAX(IF(document.rfc = pair.rfc, document.updatedat, NULL)) AS document_updatedat
    FROM pairs AS pair
    LEFT JOIN documents AS document ON document.uuid = pair.uuid
    LEFT JOIN {homes} AS home ON home.rfc = pair.rfc AND home.index_name = document.index_name
    GROUP BY pair.uuid, pair.rfc, pair.issuedat, pair.updatedat, pair.load_dts
)

SELECT
    uuid,
    rfc,
    issuedat,
    load_dts,
    CASE
        WHEN present THEN 'presente'
        WHEN loaded THEN 'colision_otro_rfc'
        WHEN issuedat < @pruned_before THEN 'podado'
        ELSE 'faltante'
    END AS verdict,
    COALESCE(
        load_dts < @settled_before
        AND DIV(UNIX_MICROS(document_updatedat), 1000000) < DIV(UNIX_MICROS(updatedat), 1000000),
        FALSE
    ) AS out_of_date,
    loaded AND NOT at_home AS misplaced
FROM judged
