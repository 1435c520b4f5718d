-- One row is a Candidate (candidate.py), which is a record for which a repair may send a message. It is one of the
-- chosen `gaps`, or one of the `others`: records that the user wants sent although no gap is open for them, such as an
-- invoice named with --id.
-- `left_out` is the reason why it is not to be sent, or NULL if it is to be sent.
WITH ranked AS (
    SELECT
        *,
        -- The limit keeps gaps before other records, then those with the fewest attempts, then the oldest.
        ROW_NUMBER() OVER (
            PARTITION BY left_out ORDER BY gap_id IS NULL, attempts, found_at, layer, group_name, id, record_key
        ) AS position
    FROM (
        SELECT * FROM {{ gaps }}
        {% if others %}
        UNION ALL
        SELECT * FROM {{ others }}
        {% endif %}
    )
),

-- How often each record has been a canary. As in Candidate.identity, a record is named by its group and its `id`, or by
-- its gap if it has no `id`.
canaries AS (
    SELECT rfc AS group_name, COALESCE(id, gap_id) AS record_id, COUNT(*) AS times
    FROM {{ canaries }}
    GROUP BY group_name, record_id
)

SELECT
    ranked.* EXCEPT (left_out, position),
    COALESCE(ranked.left_out, IF(ranked.position > {{ limit }}, 'over_the_limit', NULL)) AS left_out,
    COALESCE(canaries.times, 0) AS times_as_canary
FROM ranked
LEFT JOIN canaries ON canaries.group_name = ranked.group_name AND canaries.record_id = COALESCE(ranked.id, ranked.gap_id)
