-- A row for each key of the snapshot whose latest row in the whole log is outside the window.
-- That happens when a later event corrects an invoice's date of issue. A row that cannot be compared moves nothing.
SELECT {{ key.columns }}
FROM {{ snapshot }} AS counted
JOIN (SELECT {{ key.columns }} FROM {{ latest }} WHERE is_comparable AND NOT in_window) AS moved USING ({{ key.columns }})
