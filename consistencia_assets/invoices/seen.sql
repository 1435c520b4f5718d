-- A row for each finding that is followed as a gap, with the `columns` that the ledger of gaps takes.
-- Its `tipo` is faltante for a missing invoice, diferente for a wrong value, and duplicado for a duplicate.
-- `different` has the invoices with a wrong value.
SELECT {{ columns }} FROM (SELECT *, 'faltante' AS tipo, CAST(NULL AS STRING) AS columnas FROM {{ missing }})
UNION ALL
SELECT {{ columns }} FROM {{ different }}
{% if anomalies %}
-- Only some layers treat a duplicate as a gap.
UNION ALL
SELECT {{ columns }} FROM {{ anomalies }} WHERE tipo = 'duplicado'
{% endif %}
{% if newly_wrong %}
-- These wrong values were seen only because their invoices had an open gap, so they may be outside the run's window.
UNION ALL
SELECT {{ columns }}
FROM {{ newly_wrong }} AS wrong
WHERE NOT EXISTS (SELECT 1 FROM {{ different }} AS counted WHERE counted.rfc = wrong.rfc AND counted.clave = wrong.clave)
{% endif %}
