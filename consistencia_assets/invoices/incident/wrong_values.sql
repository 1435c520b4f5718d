SELECT gap.layer, gap.rfc, gap.uuid, gap.id, found.column_name, found.expected, found.found
FROM (
    SELECT *, IF(layer = 'ingestion', CAST(TO_JSON_STRING([uuid, rfc]) AS STRING), id) AS record_key
    FROM {investigated}
    WHERE columnas IS NOT NULL
) AS gap
JOIN {found} AS found ON found.comparison = gap.layer AND found.record_key = gap.record_key
WHERE found.run_at >= @seen_since AND found.run_at BETWEEN gap.first_seen AND COALESCE(gap.closed_at, found.run_at)
QUALIFY RANK() OVER (PARTITION BY gap.layer, gap.record_key, gap.first_seen ORDER BY found.run_at DESC) = 1
