-- The rows that the given runs published to one table of summaries, each with the name of its layer.
-- `owners` has, for each layer that shares the table, its name and the condition that picks its rows.
SELECT
    CASE
    {% for name, is_own_row in owners %}
        WHEN {{ is_own_row }} THEN {{ name }}
    {% endfor %}
    END AS layer,
    {{ columns }}
FROM {{ summary }}
WHERE run_id IN UNNEST({{ run_ids }})
