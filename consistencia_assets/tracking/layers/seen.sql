-- A row for each key and kind of finding, in the Spanish columns of the ledger of gaps: `clave` is the key, `tipo` the
-- kind, `columnas` the columns that differ, and `rfc` the group. The columns that only invoices have are NULL.
-- A row without a key cannot be looked up again, so it does not become a gap. The diagnosis is always 'gap', which
-- means that no write in progress can explain it. `listed_column` writes `column_name` as `columnas` stores it.
WITH found AS (
    SELECT
        record_key AS clave,
        CASE kind
            WHEN 'missing' THEN 'faltante'
            WHEN 'surplus' THEN 'excedente'
            WHEN 'different' THEN 'diferente'
            ELSE 'duplicado'
        END AS tipo,
        MAX(group_name) AS group_name,
        STRING_AGG(DISTINCT listed, ',' ORDER BY listed) AS columnas
    FROM (SELECT *, {{ listed_column }} AS listed FROM {{ findings }})
    WHERE kind != 'no_key'
    GROUP BY clave, tipo
)

SELECT
    -- A gap that is already open keeps the group that it opened in, even if its row has since moved to another.
    COALESCE({% if open_gaps %}gap.rfc, {% endif %}NORMALIZE(found.group_name, NFC), '') AS rfc,
    found.clave, found.tipo, 'gap' AS diagnostico,
    CAST(NULL AS STRING) AS uuid, CAST(NULL AS STRING) AS id, CAST(NULL AS STRING) AS uuid_original,
    CAST(NULL AS STRING) AS id_original, CAST(NULL AS TIMESTAMP) AS issuedat, CAST(NULL AS TIMESTAMP) AS load_dts,
    CAST(NULL AS TIMESTAMP) AS createdat, found.columnas
FROM found
{% if open_gaps %}
LEFT JOIN {{ open_gaps }} AS gap ON gap.clave = found.clave AND gap.tipo = found.tipo
{% endif %}
