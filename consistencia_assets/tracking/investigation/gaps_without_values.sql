-- One row is a gap of a kind that has values, but for which the `recent` differences have none from while it was open.
-- `gaps` has each gap with the `record_key` and `kind` under which its values are published, or NULL if it has none.
SELECT gap.layer, gap.record_key, gap.first_seen
FROM {{ gaps }} AS gap
LEFT JOIN {{ recent }} AS difference
    ON difference.comparison = gap.layer AND difference.record_key = gap.record_key AND difference.kind = gap.kind
    AND difference.run_at BETWEEN gap.first_seen AND COALESCE(gap.closed_at, {{ until }})
WHERE gap.kind IS NOT NULL AND gap.record_key IS NOT NULL AND difference.comparison IS NULL
