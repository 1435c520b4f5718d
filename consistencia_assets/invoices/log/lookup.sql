-- The rows of the log that a run's second look needs: all the rows of the `keys` that are looked up, all those of the
-- keys in `beyond`, and the rows to quarantine. `column` is uuid or id, and `beyond` has the keys for which beyond.sql
-- found a row outside the window.
SELECT *
FROM {{ rows }}
WHERE
    {{ column }} IN (
        {% if keys %}
        SELECT {{ column }} FROM {{ keys }}
        UNION ALL
        {% endif %}
        SELECT {{ column }} FROM {{ beyond }}
    )
    OR {{ is_set_aside }}
