-- The last word on each gap and client. A gap's own lapses once another of its columns goes wrong, so that accepting
-- a cent hides no lost cancellation.
SELECT latest.* EXCEPT (deshecho), deshecho OR COALESCE(grown.grown_at > aceptado_en, FALSE) AS deshecho
FROM (
    SELECT *
    FROM {acknowledgements}
    WHERE TRUE
    QUALIFY ROW_NUMBER() OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia DESC) = 1
) AS latest
LEFT JOIN (
    SELECT gap_id, MAX(wrong_since) AS grown_at
    FROM (
        SELECT gap_id, MIN(run_at) AS wrong_since
        FROM (
            SELECT gap_id, run_at, {columnas} AS wrong_columns
            FROM {faltantes_avistamientos}
            WHERE {columnas} IS NOT NULL
        ) AS sighting
        CROSS JOIN UNNEST(SPLIT(sighting.wrong_columns, ',')) AS column_name
        WHERE run_at <= {store/latest_plausible.sql}
        GROUP BY gap_id, column_name
    )
    GROUP BY gap_id
    HAVING MAX(wrong_since) > MIN(wrong_since)
) AS grown ON grown.gap_id = latest.gap_id
