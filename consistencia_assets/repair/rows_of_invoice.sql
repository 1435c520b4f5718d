SELECT COUNT(*) AS logged FROM {store/log_rows.sql} WHERE {store/in_scan.sql} AND id = @id
