SELECT DISTINCT rfc
FROM {store/log_rows.sql}
WHERE rfc IS NOT NULL AND (uuid IN UNNEST(@ids) OR id IN UNNEST(@ids))
ORDER BY rfc
