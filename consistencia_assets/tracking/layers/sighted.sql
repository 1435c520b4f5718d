-- A row without a key cannot be looked up again, so it is no gap. A gap keeps the group that it opened in.
WITH found AS (
    SELECT
        record_key AS clave,
        CASE kind WHEN 'missing' THEN 'faltante' WHEN 'surplus' THEN 'excedente' WHEN 'different' THEN 'diferente'
            ELSE 'duplicado' END AS tipo,
        MAX(group_name) AS group_name,
        STRING_AGG(DISTINCT listed, ',' ORDER BY listed) AS columnas
    FROM (SELECT *, {tracking/gaps/listed_column.sql} AS listed FROM {seen})
    WHERE kind != 'no_key'
    GROUP BY clave, tipo
)

SELECT
    COALESCE(gap.rfc, NORMALIZE(found.group_name, NFC), '') AS rfc, found.clave, found.tipo, 'gap' AS diagnostico,
    CAST(NULL AS STRING) AS uuid, CAST(NULL AS STRING) AS id, CAST(NULL AS STRING) AS uuid_original,
    CAST(NULL AS STRING) AS id_original, CAST(NULL AS TIMESTAMP) AS issuedat, CAST(NULL AS TIMESTAMP) AS load_dts,
    CAST(NULL AS TIMESTAMP) AS createdat, found.columnas
FROM found
LEFT JOIN {open_gaps} AS gap ON gap.clave = found.clave AND gap.tipo = found.tipo
