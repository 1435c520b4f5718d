-- Where the index has each pair that is sought, given every document of its uuid at any date.
WITH documents AS (
    SELECT index_name, uuid, rfc, updatedat FROM {index_snapshot} WHERE uuid IN (SELECT uuid FROM {sought})
    UNION ALL
    SELECT index_name, uuid, rfc, updatedat FROM {index_look}
)

SELECT
    pair.uuid,
    pair.rfc,
    MAX(logged.issuedat) AS issuedat,
    MAX(logged.load_dts) AS load_dts,
    COALESCE(LOGICAL_OR(logged.is_outside), FALSE) AS is_outside,
    -- A pair that the log lacks is a surplus in whichever index it is.
    COUNT(IF(document.rfc = pair.rfc AND ({invoices/ingestion/is_read_there.sql} OR logged.uuid IS NULL), 1, NULL)) > 0
        AS present,
    -- Two parties share an `_id` only within one index, and only if it is the uuid.
    COUNT(IF(own.ids_are_uuids OR document.rfc = own.rfc, 1, NULL)) > 0 AS in_own_index,
    MAX(IF(document.rfc = pair.rfc AND {invoices/ingestion/is_read_there.sql}, document.updatedat, NULL)) AS updatedat
FROM {sought} AS pair
LEFT JOIN {latest} AS logged ON logged.uuid = pair.uuid AND logged.rfc = pair.rfc
LEFT JOIN documents AS document ON document.uuid = pair.uuid AND document.rfc IS NOT NULL
LEFT JOIN {own_indices} AS own ON own.rfc = pair.rfc AND own.index_name = document.index_name
GROUP BY pair.uuid, pair.rfc
