SELECT
    {folded stored.id} AS id,
    {folded stored.rfc} AS rfc,
    {time stored.issuedat} AS issuedat,
    {time stored.updatedat} AS updatedat,
    {values}
    {time stored.issuedat} AS dated,
    stored.issuedat AS bare_date
FROM {model} AS stored
