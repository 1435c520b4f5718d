-- One row, with the size of a feed's copy and the highest value of its cursor among the live rows.
-- `cursor_position` is a row's value in the cursor's column, as an integer. `reached` is the value at which the next
-- load starts, and `read_again` counts the live rows that this load would read again. A load always reads the rows
-- whose cursor is NULL, and with no `reached` it reads every row.
SELECT
    COUNT(*) AS all_rows,
    COUNT(IF(is_live, 1, NULL)) AS live_rows,
    {% if reached is none %}
    COUNT(IF(is_live, 1, NULL)) AS read_again,
    {% else %}
    COUNT(IF(is_live AND COALESCE(cursor_position >= {{ reached }}, TRUE), 1, NULL)) AS read_again,
    {% endif %}
    MAX(cursor_position) AS highest_cursor
FROM (SELECT is_live, IF(is_live, {{ cursor_position }}, NULL) AS cursor_position FROM {{ stored }})
