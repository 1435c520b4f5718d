-- The acknowledgements that name no columns, each with those that the last run before it published for its key.
-- If no such run is stored any more, nothing shows what was accepted, so the acknowledgement covers no column.
WITH incomplete AS (
    SELECT asked.* EXCEPT (columnas_aceptadas), gap.first_seen
    FROM {tracking/gaps/latest_acknowledgements.sql} AS asked
    JOIN {incomplete_gaps} AS gap ON gap.gap_id = asked.gap_id
),

wrong AS (
    SELECT gap_id, {tracking/gaps/listed_column.sql} AS listed
    FROM incomplete
    JOIN {published_differences} AS stored ON stored.comparison = incomplete.layer AND stored.record_key = clave
    WHERE kind = 'different' AND CAST(stored.run_at AS TIMESTAMP) BETWEEN first_seen AND aceptado_en
    QUALIFY RANK() OVER (PARTITION BY gap_id ORDER BY stored.run_at DESC) = 1
)

SELECT incomplete.*, COALESCE(columnas, '') AS columnas_aceptadas
FROM incomplete
LEFT JOIN (
    SELECT gap_id, STRING_AGG(listed, ',' ORDER BY listed) AS columnas FROM wrong GROUP BY gap_id
) AS lists ON lists.gap_id = incomplete.gap_id
