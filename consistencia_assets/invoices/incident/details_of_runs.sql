-- A row for each of the runs `run_ids` and each client, with the counts that the run published for that client.
-- If `rfcs` is not empty, only those clients have rows.
SELECT *
FROM {{ detail }}
WHERE
    run_id IN UNNEST({{ run_ids }})
    {% if rfcs %}
    AND rfc IN UNNEST({{ rfcs }})
    {% endif %}
