SELECT DISTINCT id FROM {store/log_rows.sql} WHERE id IN UNNEST(@ids) AND uuid IS NOT NULL AND rfc IS NOT NULL
