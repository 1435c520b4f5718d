-- A row for each published run of an invoice layer, with its counts under the names that the view
-- consistencia_tendencia gives to every layer. `expected`, `in_copy`, `missing` and `surplus` are the names that those
-- counts have in this layer's summary.
-- `esperados` is expected, `en_destino` is in the copy, and `fuera_de_ventana` is outside the window. `secuencia`
-- numbers the runs in order.
SELECT
    run_id, run_at, mode, secuencia, completo, window_end, pct_rfc_ok,
    {{ expected }} AS esperados,
    {{ in_copy }} AS en_destino,
    {{ missing }} AS faltantes,
    {{ surplus }} AS excedente,
    {% if report.has_values %}diferentes{% else %}CAST(NULL AS INT64){% endif %} AS diferentes,
    {% if report.windowed %}faltantes_fuera_de_ventana{% else %}CAST(NULL AS INT64){% endif %} AS faltantes_fuera_de_ventana,
    100 * (1 - SAFE_DIVIDE({{ missing }}, {{ expected }})) AS pct_ok
FROM {{ summary }}
