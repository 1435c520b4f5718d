-- One row, whose `has_advanced` is true if the model has a change that is newer than everything which it lacks.
-- Then dbt is still building the model, and has not stalled. `seen` has the missing invoices and the wrong values, and
-- 'desactualizado' marks an invoice of which the model has an older version. A duplicate is nothing that the model
-- lacks, and an `updatedat` in the future shows no progress, so neither counts.
SELECT COALESCE(
    (SELECT MAX(updatedat) FROM {{ model_snapshot }} WHERE updatedat <= {{ now }}) > (
        SELECT MAX(load_dts)
        FROM (
            SELECT load_dts FROM {{ seen }} WHERE tipo != 'duplicado'
            UNION ALL
            SELECT load_dts FROM {{ anomalies }} WHERE tipo = 'desactualizado'
        )
    ),
    FALSE
) AS has_advanced
