-- The gaps for which the recent runs published no values.
SELECT gap.layer, gap.record_key, gap.first_seen
FROM {gaps} AS gap
LEFT JOIN {recent} AS stored
    ON stored.comparison = gap.layer AND stored.record_key = gap.record_key AND stored.kind = gap.kind
    AND stored.run_at BETWEEN gap.first_seen AND COALESCE(gap.closed_at, @until)
WHERE stored.comparison IS NULL
