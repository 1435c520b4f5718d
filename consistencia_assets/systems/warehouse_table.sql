-- One row for each row of a warehouse table that the user's condition keeps, with the selected columns as c0, c1 and so on.
-- `only_live` leaves out the rows that a feed has marked as deleted.
-- `bare_date` is the column that dates a row, without a cast, so that a condition on it lets BigQuery skip partitions.
SELECT
    {{ values }}
    {% if bare_date %}
    , {{ bare_date }} AS bare_date
    {% endif %}
FROM {{ table }} AS stored
{% if only_live and where %}
WHERE stored._deleted_at IS NULL AND {{ where }}
{% elif only_live %}
WHERE stored._deleted_at IS NULL
{% elif where %}
WHERE {{ where }}
{% endif %}
