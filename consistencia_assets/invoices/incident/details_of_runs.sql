-- One row has the counts that one of the runs `run_ids` published for one client. No `rfcs` means every client.
SELECT *
FROM {{ detail }}
WHERE
    run_id IN UNNEST({{ run_ids }})
    {% if rfcs %}
    AND rfc IN UNNEST({{ rfcs }})
    {% endif %}
