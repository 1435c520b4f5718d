-- The last word on each gap and group, and whether the gap now differs in a column that was not acknowledged.
-- Format 2 stored no columns with an acknowledgement, so for an invoice they are those of the last sighting before it.
WITH latest AS {tracking/gaps/latest_acknowledgements.sql},

wrong AS (
    SELECT
        latest.gap_id,
        SUBSTR(MAX({tracking/gaps/dated_columns.sql}), 27) AS columnas,
        SUBSTR(MAX(IF({formato} IS NULL AND run_at <= aceptado_en, {tracking/gaps/dated_columns.sql}, NULL)), 27) AS earlier
    FROM {faltantes_avistamientos} AS sighting
    JOIN latest ON latest.gap_id = sighting.gap_id
    WHERE {columnas} IS NOT NULL
    GROUP BY latest.gap_id
)

SELECT *, {tracking/gaps/has_new_damage.sql} AS has_new_damage
FROM (
    SELECT latest.* EXCEPT (columnas_aceptadas), COALESCE(columnas_aceptadas, earlier) AS columnas_aceptadas, columnas
    FROM latest
    LEFT JOIN wrong ON wrong.gap_id = latest.gap_id
)
