-- Finds the dates outside the window on which the log has rows that the second look needs.
-- It has a row for each such date and each value of `column`, which is uuid or id. Only those two columns and load_dts
-- are read of the whole log, so that BigQuery bills little.
-- `beyond` has the log's rows outside the window, and `dated` is a row's date of issue. `keys` has the keys to look up,
-- if there are any. `is_recent_write` is a condition on a row, and is given only for a current run.
SELECT DISTINCT {{ column }}, dated
FROM {{ beyond }}
WHERE
    {{ column }} IN (
        -- A key of the snapshot may have a later row outside the window.
        SELECT {{ column }} FROM {{ snapshot }}
        {% if keys %}
        UNION ALL
        SELECT {{ column }} FROM {{ keys }}
        {% endif %}
        {% if is_recent_write %}
        -- An invoice that was written recently is judged by its latest row, so its other rows are needed too.
        UNION ALL
        SELECT {{ column }} FROM {{ beyond }} WHERE {{ is_recent_write }}
        {% endif %}
    )
    {% if is_recent_write %}
    -- A recent row that has NULL in that column is needed for the quarantine.
    OR {{ is_recent_write }}
    {% endif %}
