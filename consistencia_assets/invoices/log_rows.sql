-- The log's key columns as every layer compares them. A row that claims to be written in the future
-- would never settle, so when it was written is unknown.
SELECT
    {folded logged.uuid} AS uuid,
    {folded logged.id} AS id,
    {folded logged.rfc} AS rfc,
    {time logged.issuedat} AS issuedat,
    {time logged.updatedat} AS updatedat,
    IF(
        CAST(logged.load_dts AS TIMESTAMP) < TIMESTAMP_ADD({store/clock.sql}, INTERVAL 24 HOUR),
        {time logged.load_dts},
        NULL
    ) AS load_dts,
    CAST(logged.uuid AS STRING) AS uuid_original,
    CAST(logged.id AS STRING) AS id_original,
    CAST(logged.rfc AS STRING) AS rfc_original,
    {time logged.issuedat} AS dated,
    logged.issuedat AS bare_date
FROM {log} AS logged
