-- The missing or doubled invoices whose copy now has a settled wrong value, as sightings. Outside the window, no later
-- run would compare them. A look-up at Syntage gives only the values, so the other columns may come from the gap.
WITH gaps AS (
    SELECT *
    FROM {open_gaps}
    WHERE tipo != 'diferente'
    QUALIFY ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY first_seen, gap_id) = 1
)

SELECT
    pair.rfc, pair.clave, 'diferente' AS tipo, COALESCE(pair.uuid, gap.uuid) AS uuid, COALESCE(pair.id, gap.id) AS id,
    COALESCE(pair.issuedat, gap.issuedat) AS issuedat, pair.load_dts, COALESCE(pair.createdat, gap.createdat) AS createdat,
    'gap' AS diagnostico, COALESCE(pair.uuid_original, gap.uuid_original) AS uuid_original,
    COALESCE(pair.id_original, gap.id_original) AS id_original, wrong.columnas
FROM {value_pairs} AS pair
JOIN {invoices/values/wrong_columns.sql} AS wrong USING ({key})
JOIN gaps AS gap USING ({key})
WHERE pair.due
