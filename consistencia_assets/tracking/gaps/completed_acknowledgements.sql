-- An acknowledgement of a wrong value covers only the columns that it lists in `columnas_aceptadas`. Format 2 stored no
-- such list, and `incomplete_gaps` are the open gaps whose acknowledgement therefore lacks one.
-- This gives a new row of the ledger for each of them: a copy of its acknowledgement, which lists the columns that
-- differed in the last run before the acknowledgement. If that run's rows have expired, nothing shows what was
-- accepted, so the list is empty and the acknowledgement covers no column.
-- `latest` has the last acknowledgement of each gap, made at `aceptado_en`. `differences` is the report's table of
-- findings, and `listed_column` writes its `column_name` as a list of columns stores it.
WITH incomplete AS (
    SELECT request.* EXCEPT (columnas_aceptadas), gap.first_seen
    FROM {{ latest }} AS request
    JOIN {{ incomplete_gaps }} AS gap ON gap.gap_id = request.gap_id
),

-- A row for each gap and each column that differed in that last run.
wrong AS (
    SELECT gap_id, {{ listed_column }} AS listed
    FROM incomplete
    JOIN {{ differences }} AS stored ON stored.comparison = incomplete.layer AND stored.record_key = clave
    WHERE kind = 'different' AND CAST(stored.run_at AS TIMESTAMP) BETWEEN first_seen AND aceptado_en
    QUALIFY RANK() OVER (PARTITION BY gap_id ORDER BY stored.run_at DESC) = 1
)

SELECT incomplete.*, COALESCE(columnas, '') AS columnas_aceptadas
FROM incomplete
LEFT JOIN (
    SELECT gap_id, STRING_AGG(listed, ',' ORDER BY listed) AS columnas FROM wrong GROUP BY gap_id
) AS lists ON lists.gap_id = incomplete.gap_id
