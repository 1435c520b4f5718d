-- The log's key columns as every layer compares them. A row that claims to be written in the future
-- would never settle, so when it was written is unknown.
SELECT
    {folded stored.uuid} AS uuid,
    {folded stored.id} AS id,
    {folded stored.rfc} AS rfc,
    {time stored.issuedat} AS issuedat,
    {time stored.updatedat} AS updatedat,
    IF(
        CAST(stored.load_dts AS TIMESTAMP) < TIMESTAMP_ADD({warehouse/clock.sql}, INTERVAL 24 HOUR),
        {time stored.load_dts},
        NULL
    ) AS load_dts,
    {text stored.uuid} AS uuid_original,
    {text stored.id} AS id_original,
    {text stored.rfc} AS rfc_original,
    {values}
    {time stored.issuedat} AS dated,
    stored.issuedat AS bare_date
FROM {log} AS stored
