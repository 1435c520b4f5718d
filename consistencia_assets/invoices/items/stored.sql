SELECT DISTINCT id, rfc, TRUE AS in_window, TRUE AS due, 0 AS signature
FROM {item_rows} AS item
JOIN {sought} AS sought USING (id, rfc)
