-- A row for each gap whose values must be sought in earlier runs, because no row of `recent` was published for it while
-- it was open. Its values are the `expected` and `found` that a run publishes in the table comparison_differences, and
-- `recent` has that table's rows since each layer's latest current run began.
-- `gaps` has the `record_key` and `kind` under which each gap is published there. A gap with NULL in either has no
-- values to find. A gap that is not closed counts as open up to `until`.
SELECT gap.layer, gap.record_key, gap.first_seen
FROM {{ gaps }} AS gap
LEFT JOIN {{ recent }} AS difference
    ON difference.comparison = gap.layer AND difference.record_key = gap.record_key AND difference.kind = gap.kind
    AND difference.run_at BETWEEN gap.first_seen AND COALESCE(gap.closed_at, {{ until }})
WHERE gap.kind IS NOT NULL AND gap.record_key IS NOT NULL AND difference.comparison IS NULL
