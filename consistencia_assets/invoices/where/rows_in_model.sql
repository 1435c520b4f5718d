-- One row is a row of the model that has one of the `ids`, with the columns that runs compare.
SELECT
    id, rfc, issuedat, updatedat
    {% for column in value_columns %}, {{ column }} {% endfor %}
FROM {{ rows }}
WHERE id IN UNNEST({{ ids }})
