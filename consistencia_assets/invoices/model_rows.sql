SELECT
    {folded modelled.id} AS id,
    {folded modelled.rfc} AS rfc,
    {time modelled.issuedat} AS issuedat,
    {time modelled.updatedat} AS updatedat,
    {time modelled.issuedat} AS dated,
    modelled.issuedat AS bare_date
FROM {model} AS modelled
