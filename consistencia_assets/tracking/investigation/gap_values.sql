-- One row is a gap and one column in which its record differs, with the value `expected` from the source and the value
-- `found` in the copy. A gap for which no values were published has one row, in which those three are NULL.
-- `gaps` has each gap with the `record_key` and the `kind` under which `differences` has its values, and with the
-- number of days on which it was seen (`dias`). A key may have had several gaps of one kind, which `first_seen` tells
-- apart.
WITH last_found AS (
    SELECT
        gap.layer, gap.rfc, gap.clave, gap.tipo, gap.first_seen,
        difference.column_name, difference.expected, difference.found
    FROM {{ gaps }} AS gap
    JOIN {{ differences }} AS difference
        ON difference.comparison = gap.layer AND difference.record_key = gap.record_key AND difference.kind = gap.kind
    -- What was published after the gap closed belongs to a later gap. But there is no lower bound: a run that only
    -- repeats an earlier run's findings opens gaps and publishes nothing, so a gap's values may be older than the gap.
    WHERE difference.run_at <= COALESCE(gap.closed_at, {{ until }})
    -- The layer's latest run may have had a window without this key, so each gap takes the last run that did find it.
    QUALIFY RANK() OVER (
        PARTITION BY gap.layer, gap.rfc, gap.clave, gap.tipo, gap.first_seen
        ORDER BY difference.run_at DESC, difference.run_id
    ) = 1
)

SELECT
    layer, clave, tipo, last_found.column_name, last_found.expected, last_found.found,
    NULLIF(rfc, '') AS group_name, first_seen, gap.dias, gap.estado, gap.uuid, gap.id
FROM {{ gaps }} AS gap
LEFT JOIN last_found USING (layer, rfc, clave, tipo, first_seen)
