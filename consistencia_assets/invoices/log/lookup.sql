-- The rows of the log that a run's second look needs. `column` is uuid or id, and `beyond` is the result of beyond.sql.
-- They are all the rows of the keys that are looked up or that have a row outside the window, and those to quarantine.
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
