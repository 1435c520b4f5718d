-- A row for each published run of an invoice layer and each RFC, for the view consistencia_por_rfc.
-- Each layer's detail has its own names for the invoices that are expected and for those that are in the copy.
SELECT
    run_id, rfc, {{ expected }} AS esperados, {{ in_copy }} AS en_destino, faltantes, excedente,
    {% if report.has_values %}diferentes{% else %}CAST(NULL AS INT64){% endif %} AS diferentes,
    cuadra,
    {% if report.windowed %}faltantes_fuera_de_ventana{% else %}CAST(NULL AS INT64){% endif %} AS faltantes_fuera_de_ventana
FROM {{ detail }}
