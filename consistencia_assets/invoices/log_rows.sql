-- A row for each row of the users' log, with its keys and times in the form in which every layer compares them.
-- `folded` trims a key and puts it in lower case, and the columns that end in _original keep it as it was written.
-- `values` has the compared columns, each with its alias. `DatedRows` filters by `dated`, the date of issue as a
-- TIMESTAMP, and by `bare_date`, the same as it is stored, with which BigQuery can skip partitions.
SELECT
    {{ folded('stored.uuid') }} AS uuid,
    {{ folded('stored.id') }} AS id,
    {{ folded('stored.rfc') }} AS rfc,
    {{ as_time('stored.issuedat') }} AS issuedat,
    {{ as_time('stored.updatedat') }} AS updatedat,
    -- A row that claims to have been written in the future would never settle, so that time counts as unknown.
    IF(
        CAST(stored.load_dts AS TIMESTAMP) < TIMESTAMP_ADD({{ now }}, INTERVAL 24 HOUR),
        {{ as_time('stored.load_dts') }},
        NULL
    ) AS load_dts,
    {{ as_text('stored.uuid') }} AS uuid_original,
    {{ as_text('stored.id') }} AS id_original,
    {{ as_text('stored.rfc') }} AS rfc_original,
    {% for alias, column in values %}
    stored.{{ column }} AS {{ alias }},
    {% endfor %}
    {{ as_time('stored.issuedat') }} AS dated,
    stored.issuedat AS bare_date
FROM {{ table }} AS stored
