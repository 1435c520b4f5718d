-- One row is the newest version in the log of one of the `invoices`, with the log's `columns` as they are stored.
-- The newest is the row with the greatest `updatedat`, and not the one written last: events may arrive out of order.
SELECT
    {% for column in columns %}
    logged.{{ column }}{% if not loop.last %},{% endif %}

    {% endfor %}
FROM {{ log }} AS logged
JOIN {{ invoices }} AS invoice
    ON invoice.uuid = {{ folded("logged.uuid") }}
    AND invoice.rfc = {{ folded("logged.rfc") }}
WHERE logged.issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY invoice.rfc, invoice.uuid ORDER BY logged.updatedat DESC, logged.load_dts DESC
) = 1
