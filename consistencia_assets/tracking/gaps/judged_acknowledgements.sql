-- A row for each gap and each group that was ever acknowledged: its last row in the ledger, with the columns in which
-- the gap differs now (`columnas`), and whether one of those is not covered by the acknowledgement (`has_new_damage`).
-- `columnas_aceptadas` lists the columns that the acknowledgement covers, and `aceptado_en` is when it was made.
WITH latest AS {{ latest }},

-- The columns in which each acknowledged gap differs. Format 2 stored no columns with an acknowledgement. For an
-- invoice they can be recovered: they are those of the last sighting that format 2 stored before the acknowledgement.
-- `latest_columns` gives the `columnas` of the last sighting that meets its condition. A sighting has no `formato` if
-- format 1 or 2 stored it.
wrong AS (
    SELECT
        latest.gap_id,
        {{ latest_columns() }} AS columnas,
        {{ latest_columns('formato IS NULL AND run_at <= aceptado_en') }} AS columns_under_format_2
    FROM {{ sightings }} AS sighting
    JOIN latest ON latest.gap_id = sighting.gap_id
    WHERE columnas IS NOT NULL
    GROUP BY latest.gap_id
)

SELECT *, {{ has_new_damage }} AS has_new_damage
FROM (
    SELECT
        latest.* EXCEPT (columnas_aceptadas),
        COALESCE(columnas_aceptadas, columns_under_format_2) AS columnas_aceptadas,
        columnas
    FROM latest
    LEFT JOIN wrong ON wrong.gap_id = latest.gap_id
)
