-- Where the index has each pair that is sought, given every document of its uuid at any date.
WITH documents AS (
    SELECT * FROM {layers/ingestion/known_documents.sql} WHERE uuid IN (SELECT uuid FROM {sought})
)

SELECT
    pair.gap_id,
    pair.uuid,
    pair.rfc,
    pair.issuedat,
    pair.load_dts,
    COUNT(IF(document.rfc = pair.rfc, 1, NULL)) > 0 AS present,
    -- Two parties share an `_id` only within one index.
    COUNT(home.rfc) > 0 AS at_home,
    COALESCE(
        COALESCE(pair.load_dts < @settled_before, TRUE)
        AND DIV(UNIX_MICROS(MAX(IF(document.rfc = pair.rfc, document.updatedat, NULL))), 1000000)
        < DIV(UNIX_MICROS(pair.updatedat), 1000000),
        FALSE
    ) AS out_of_date
FROM {sought} AS pair
LEFT JOIN documents AS document ON document.uuid = pair.uuid
LEFT JOIN {homes} AS home ON home.rfc = pair.rfc AND home.index_name = document.index_name
GROUP BY pair.gap_id, pair.uuid, pair.rfc, pair.issuedat, pair.updatedat, pair.load_dts
