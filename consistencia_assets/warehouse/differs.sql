-- One row, whose `differs` says whether any pair of tables has a row that is in only one of the two.
-- Each of `pairs` is the select list to compare by, the rows that a run found, and the rows that were published.
SELECT
{% for columns, found, stored in pairs %}
    EXISTS (SELECT {{ columns }} FROM {{ found }} EXCEPT DISTINCT SELECT {{ columns }} FROM {{ stored }})
    OR EXISTS (SELECT {{ columns }} FROM {{ stored }} EXCEPT DISTINCT SELECT {{ columns }} FROM {{ found }})
    {% if not loop.last %}
    OR
    {% endif %}
{% endfor %}
    AS differs
