-- One row, with the size of a feed's copy and the highest position of its cursor among the live rows.
-- `read_again` counts the live rows that a load from the position `reached` would read again. A load always reads the
-- rows that have no position, and with no `reached` it reads every row.
-- A row's position is its value in the cursor, the column by which a load tells which rows are new, as an integer.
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
