-- The run's findings, and the wrong values that it saw only because their invoices had a gap open.
SELECT * FROM {found}
UNION ALL
SELECT *, TRUE AS is_outside
FROM (SELECT {sighted_columns} FROM {wrong_in_gaps}) AS wrong
WHERE NOT EXISTS (SELECT 1 FROM {different} AS counted WHERE counted.rfc = wrong.rfc AND counted.clave = wrong.clave)
