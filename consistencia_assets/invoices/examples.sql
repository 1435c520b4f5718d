-- What the Dagster UI shows of a run's gaps, as two kinds of row in one query:
--   up to five rows with the keys of a gap and its wrong columns (`columnas`), where `dia` is NULL;
--   a row for each day of issue (`dia`), with how many of that day's invoices are missing (`faltantes`).
-- `seen` has the findings that are followed as gaps, and `missing` only the missing invoices.
SELECT *
FROM (
    SELECT rfc, uuid, id, tipo, columnas, issuedat, clave, CAST(NULL AS DATE) AS dia, 0 AS faltantes
    FROM (SELECT * FROM {{ seen }} ORDER BY tipo, issuedat DESC, clave LIMIT 5)
    UNION ALL
    SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, dia, COUNT(*)
    FROM (SELECT DATE(issuedat, {{ timezone }}) AS dia FROM {{ missing }} WHERE issuedat IS NOT NULL)
    GROUP BY dia
)
ORDER BY dia, tipo, issuedat DESC, clave
