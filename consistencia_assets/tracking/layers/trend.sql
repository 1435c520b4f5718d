-- A row for each published run of a declared comparison, with its counts under the Spanish names that the view
-- consistencia_tendencia gives to every layer. The counts that only invoice layers have are NULL.
-- `esperados` is expected, `en_destino` is in the copy, and `fuera_de_ventana` is outside the window.
SELECT
    *,
    source_rows AS esperados,
    target_rows AS en_destino,
    missing AS faltantes,
    surplus AS excedente,
    different AS diferentes,
    100 * (1 - SAFE_DIVIDE(missing + different, source_rows)) AS pct_ok,
    CAST(NULL AS FLOAT64) AS pct_rfc_ok,
    CAST(NULL AS INT64) AS faltantes_fuera_de_ventana
FROM {{ summary }}
