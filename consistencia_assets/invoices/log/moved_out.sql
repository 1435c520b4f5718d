-- A row for each key of the snapshot whose latest row in the whole log is outside the window.
-- That happens when a later event corrects an invoice's date of issue.
SELECT {{ key.columns }}
FROM {{ snapshot }} AS counted
JOIN (SELECT {{ key.columns }} FROM {{ latest }} WHERE NOT in_window) AS moved USING ({{ key.columns }})
