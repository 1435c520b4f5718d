SELECT TRIM(id_original, @blanks) AS id_original
FROM {store/log_rows.sql}
WHERE {store/in_scan.sql}
QUALIFY ROW_NUMBER() OVER (PARTITION BY rfc ORDER BY load_dts DESC) = 1
ORDER BY load_dts DESC
LIMIT 10
