-- The open gaps that a reprocess is about, each with the reason why it is left out, if it is.
SELECT
    gap.gap_id,
    gap.layer,
    gap.rfc,
    gap.uuid,
    gap.id,
    gap.uuid_original,
    gap.id_original,
    gap.first_seen AS found_at,
    gap.intentos,
    CAST(NULL AS TIMESTAMP) AS updatedat,
    CASE
        WHEN gap.aceptado THEN 'acknowledged'
        WHEN gap.id IS NULL THEN 'without_id'
        WHEN COALESCE(gap.load_dts, gap.createdat) < @written_since THEN 'written_earlier'
        -- Sent is not repaired: it is sent again once it is overdue, or under a tag that is new to it.
        WHEN
            gap.arrival_due > @now AND gap.last_sent <= {warehouse/latest_plausible.sql}
            AND (@tag = '' OR tagged.gap_id IS NOT NULL)
            THEN 'on_their_way'
    END AS left_out,
    gap.tipo,
    0 AS logged_rows
FROM {tracking/gaps/states.sql} AS gap
LEFT JOIN (
    SELECT DISTINCT gap_id FROM {invoices_reprocess_attempts} WHERE LOWER(tag) = LOWER(@tag)
) AS tagged ON tagged.gap_id = gap.gap_id
WHERE
    gap.layer IN UNNEST(@layers)
    AND (@all_groups OR gap.rfc IN UNNEST(@groups))
    AND (@all_ids OR gap.id IN UNNEST(@ids) OR gap.uuid IN UNNEST(@ids))
    AND (NOT @automatic OR (gap.persistente AND gap.intentos < @reprocess_attempts))
