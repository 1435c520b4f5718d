-- One row is a gap and one column in which its record differs, with the value `expected` from the source and the value
-- `found` in the copy. A gap that has no values has one row, in which those are NULL.
-- `gaps` has the rows of keyed_gaps.sql.
SELECT
    gap.layer, gap.clave, gap.tipo, difference.column_name, difference.expected, difference.found,
    NULLIF(gap.rfc, '') AS group_name, gap.first_seen, gap.dias, gap.estado, gap.uuid, gap.id
FROM {{ gaps }} AS gap
LEFT JOIN {{ differences }} AS difference
    ON difference.comparison = gap.layer AND difference.record_key = gap.record_key AND difference.kind = gap.kind
    -- What was published after the gap closed belongs to a later gap of the same key.
    AND difference.run_at <= COALESCE(gap.closed_at, {{ until }})
WHERE TRUE
-- The layer's latest run may have had a window without this key, so each gap takes the last run that did find it.
QUALIFY RANK() OVER (
    PARTITION BY gap.layer, gap.rfc, gap.clave, gap.tipo, gap.first_seen
    ORDER BY difference.run_at DESC, difference.run_id
) = 1
