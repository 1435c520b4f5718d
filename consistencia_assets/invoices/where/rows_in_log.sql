-- One row is a row of the log whose uuid or id is one of the `keys`, with the columns that runs compare.
SELECT
    id, uuid, uuid_original, rfc, issuedat, updatedat, load_dts
    {% for column in value_columns %}, {{ column }} {% endfor %}
FROM {{ rows }}
WHERE uuid IN UNNEST({{ keys }}) OR id IN UNNEST({{ keys }})
