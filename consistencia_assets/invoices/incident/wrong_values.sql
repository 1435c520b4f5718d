SELECT gap.layer, gap.rfc, gap.uuid, gap.id, stored.column_name, stored.expected, stored.found
FROM {wrong_gaps} AS gap
JOIN {found} AS stored ON stored.comparison = gap.layer AND stored.record_key = gap.record_key
WHERE stored.run_at BETWEEN gap.first_seen AND COALESCE(gap.closed_at, @until)
QUALIFY RANK() OVER (PARTITION BY gap.layer, gap.record_key, gap.first_seen ORDER BY stored.run_at DESC) = 1
