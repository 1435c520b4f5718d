SELECT COUNT(*) AS pairs FROM (SELECT DISTINCT uuid, rfc FROM {store/log_rows.sql} WHERE {store/in_scan.sql})
