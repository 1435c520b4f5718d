-- A row for each wrong column of each invoice in `different`, in the columns of the table comparison_differences.
SELECT {{ layer }} AS comparison, {{ key.text }} AS record_key, 'different' AS kind, column_name, expected, found
FROM {{ different }} AS different
JOIN {{ differences }} AS difference USING ({{ key.columns }})
