-- A row for each invoice that both sides have: the source's keys and dates, and the values of the source and of one
-- copy. A copy here is one row or document of the target, which may have several for an invoice.
-- The first in the caller's order, `newest_first`, is taken. In a tie, it is one whose values are right. Failing that,
-- the values themselves decide, so that every run picks the same copy.
-- The row is `due` to be judged when both sides have settled. That is NULL for a copy that can never show a value to be
-- wrong, as the document of a collision cannot. `is_outside` says that the invoice is outside the window.
SELECT
    source.rfc, source.clave, source.uuid, source.id, source.issuedat, source.load_dts, source.createdat,
    source.uuid_original, source.id_original, source.is_outside,
    IF(target.due IS NULL, NULL, source.due AND target.due) AS due
    {% for columns in values.paired %}
    , {{ columns }}
    {% endfor %}
FROM {{ source }} AS source
JOIN {{ copies }} AS target USING ({{ key.columns }})
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY source.clave, source.rfc
    ORDER BY {{ newest_first }}, {{ values.any_differs }} {% for column in value_columns %}, target.{{ column }}{% endfor %}

) = 1
