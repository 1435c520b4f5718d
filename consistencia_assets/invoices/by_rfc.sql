-- A row for each published run of an invoice layer and each RFC, for the view consistencia_por_rfc.
-- Each layer's detail has its own names for the invoices that are expected and for those that are in the copy.
-- `esperados` is expected, `en_destino` is in the copy, and `fuera_de_ventana` is outside the window.
SELECT
    run_id, rfc, {{ expected }} AS esperados, {{ in_copy }} AS en_destino, faltantes, excedente,
    {% if report.has_values %}diferentes{% else %}CAST(NULL AS INT64){% endif %} AS diferentes,
    cuadra,
    {% if report.windowed %}faltantes_fuera_de_ventana{% else %}CAST(NULL AS INT64){% endif %} AS faltantes_fuera_de_ventana
FROM {{ detail }}
