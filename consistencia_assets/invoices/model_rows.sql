-- A row for each row of the users' dbt model, with its keys and times in the form in which they are compared.
-- `folded` trims a key and puts it in lower case. `values` has the compared columns, each with its alias.
-- `DatedRows` filters by `dated`, the date of issue as a TIMESTAMP, and by `bare_date`, the same as it is stored, with
-- which BigQuery can skip partitions.
SELECT
    {{ folded('stored.id') }} AS id,
    {{ folded('stored.rfc') }} AS rfc,
    {{ as_time('stored.issuedat') }} AS issuedat,
    {{ as_time('stored.updatedat') }} AS updatedat,
    {% for alias, column in values %}
    stored.{{ column }} AS {{ alias }},
    {% endfor %}
    {{ as_time('stored.issuedat') }} AS dated,
    stored.issuedat AS bare_date
FROM {{ table }} AS stored
