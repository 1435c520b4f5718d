SELECT
    {key modelled.id} AS id,
    {key modelled.rfc} AS rfc,
    {time modelled.issuedat} AS issuedat,
    {time modelled.updatedat} AS updatedat,
    modelled.issuedat AS bare_issuedat
FROM {model} AS modelled
