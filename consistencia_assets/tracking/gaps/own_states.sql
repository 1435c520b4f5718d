-- The rows of `states` (one for each gap) that are of the layers and, if any are given, of the groups and the gap ids.
SELECT *
FROM {{ states }}
WHERE
    layer IN UNNEST({{ layers }})
    {% if groups %}
    AND rfc IN UNNEST({{ groups }})
    {% endif %}
    {% if gap_ids %}
    AND gap_id IN UNNEST({{ gap_ids }})
    {% endif %}
