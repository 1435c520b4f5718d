-- One row for each live row of the parent table to which a row of the copy refers.
-- This is a correlated subquery: `stored` is the copy's row in the query around it.
SELECT 1
FROM {{ parent }} AS parent
WHERE
    parent.{{ parent_column }} = stored.{{ column }}
    {% if parent_marks_deletions %}
    AND parent._deleted_at IS NULL
    {% endif %}
