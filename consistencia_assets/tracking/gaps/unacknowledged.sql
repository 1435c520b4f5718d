-- A row for each open gap in `states` that is not acknowledged (`aceptado`), with the columns that examples.sql takes.
-- A gap is unexplained if no write in progress can explain it, which the diagnosis `gap` means.
SELECT
    layer, clave AS record_key, tipo AS kind, columnas AS column_names, rfc, first_seen,
    COALESCE(persistente, FALSE) AS is_persistent, diagnostico = 'gap' AS is_unexplained
FROM {{ states }}
WHERE closed_at IS NULL AND NOT aceptado
