-- One row is an open gap that a repair is about, with the columns of a Candidate (candidate.py).
-- `left_out` is the reason why the gap is not to be sent, or NULL if it is to be sent.
-- `states` has each gap, with its attempts at repair (`intentos`) and whether it is acknowledged (`aceptado`).
-- `tag` labels this repair's messages, and is empty if the person gave none. `is_named` picks the gaps that the person
-- named, if any. An `automatic` repair is one that nobody watches.
-- `arrival_due` is when a gap's last message should have arrived. After that, the message is overdue.
SELECT
    gap.layer,
    gap.rfc AS group_name,
    gap.tipo AS kind,
    gap.first_seen AS found_at,
    gap.gap_id,
    gap.clave AS record_key,
    gap.intentos AS attempts,
    gap.uuid,
    gap.id,
    gap.uuid_original,
    gap.id_original,
    -- These two are used only for records that are sent without having a gap, such as a document that is out of date.
    CAST(NULL AS TIMESTAMP) AS expected_version,
    0 AS rows_before,
    CASE
        WHEN gap.aceptado THEN 'acknowledged'
        -- Each route, or way of sending, has an expression that says why it cannot make a message for a gap.
        {% for route_layers, reason in unsendable %}
        WHEN gap.layer IN UNNEST({{ route_layers }}) AND {{ reason }} IS NOT NULL THEN {{ reason }}
        {% endfor %}
        -- A record that never reached the log has no `load_dts`, and goes by the time at which Syntage created it.
        WHEN COALESCE(gap.load_dts, gap.createdat) < {{ written_since }} THEN 'written_earlier'
        -- A gap that was sent stays open until it is found. It is sent again only when its message is overdue, or
        -- under a tag that it has not had. A message that is dated in the future had a wrong clock, and does not count.
        WHEN
            gap.arrival_due > {{ now }} AND gap.last_sent <= {{ latest_plausible }}
            AND ({{ tag }} = '' OR sent_under_tag.gap_id IS NOT NULL)
            THEN 'on_their_way'
    END AS left_out
FROM {{ states }} AS gap
LEFT JOIN (
    SELECT DISTINCT gap_id FROM {{ attempts }} WHERE LOWER(tag) = LOWER({{ tag }})
) AS sent_under_tag ON sent_under_tag.gap_id = gap.gap_id
WHERE
    TRUE
    {% if is_named %}
    AND ({{ is_named }})
    {% endif %}
    {% if automatic %}
    AND gap.persistente AND gap.intentos < {{ most_attempts }}
    {% endif %}
