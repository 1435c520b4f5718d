-- The log's key columns as every layer compares them. A row that claims to be written in the future
-- would never settle, so when it was written is unknown.
SELECT
    {folded stored.uuid} AS uuid,
    {folded stored.id} AS id,
    {folded stored.rfc} AS rfc,
    {time stored.issuedat} AS issuedat,
    {time stored.updatedat} AS updatedat,
    IF(
        CAST(stored.load_dts AS TIMESTAMP) < TIMESTAMP_ADD({store/clock.sql}, INTERVAL 24 HOUR),
        {time stored.load_dts},
        NULL
    ) AS load_dts,
    CAST(stored.uuid AS STRING) AS uuid_original,
    CAST(stored.id AS STRING) AS id_original,
    CAST(stored.rfc AS STRING) AS rfc_original,
    {values}
    {time stored.issuedat} AS dated,
    stored.issuedat AS bare_date
FROM {log} AS stored
