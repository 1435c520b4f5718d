SELECT DISTINCT rfc FROM {store/log_rows.sql} WHERE rfc IS NOT NULL
