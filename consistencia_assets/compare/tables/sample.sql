-- The first few findings of each kind, for the terminal. A key that differs has a row for each column, so that kind gets more.
(SELECT * FROM {{ findings }} WHERE kind = 'missing' ORDER BY record_key, column_name LIMIT 3)
UNION ALL
(SELECT * FROM {{ findings }} WHERE kind = 'surplus' ORDER BY record_key, column_name LIMIT 3)
UNION ALL
(SELECT * FROM {{ findings }} WHERE kind = 'different' ORDER BY record_key, column_name LIMIT 6)
UNION ALL
(SELECT * FROM {{ findings }} WHERE kind = 'duplicated' ORDER BY record_key, column_name LIMIT 3)
UNION ALL
(SELECT * FROM {{ findings }} WHERE kind = 'no_key' ORDER BY record_key, column_name LIMIT 3)
ORDER BY kind, record_key, column_name
