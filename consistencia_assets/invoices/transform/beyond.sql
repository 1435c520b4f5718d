-- Finds the dates outside the window on which the model has rows that the second look needs: a row for each id and date.
-- Only those two columns are read of the whole model, so that BigQuery bills little.
-- `beyond` has the model's rows outside the window, and `dated` is a row's date of issue. `keys` has the ids that are
-- looked up. `snapshots` is None if only open gaps are.
SELECT DISTINCT id, dated
FROM {{ beyond }}
WHERE id IN (
    SELECT id FROM {{ keys }}
    {% if snapshots %}
    -- An id that matches in the window may have a second copy at another date.
    UNION ALL
    SELECT id FROM {{ snapshots.log_snapshot }}
    UNION ALL
    SELECT id FROM {{ snapshots.copy_snapshot }}
    {% endif %}
    {% if is_current %}
    -- A current run looks for duplicates at every date, since no write to the log shows that dbt reloaded an old day.
    UNION ALL
    SELECT id FROM {{ beyond }} GROUP BY id HAVING COUNT(*) > 1
    {% endif %}
)
