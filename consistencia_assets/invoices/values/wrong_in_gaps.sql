-- The invoices with an open gap whose copy has a settled wrong value that no gap records, as sightings. Such an invoice
-- was missing or doubled, or is now wrong in other columns. Outside the window, no later run would compare it.
-- A look-up at Syntage gives only the values, so the other columns may come from the gap.
SELECT
    pair.rfc, pair.clave, 'diferente' AS tipo, COALESCE(pair.uuid, gap.uuid) AS uuid, COALESCE(pair.id, gap.id) AS id,
    COALESCE(pair.issuedat, gap.issuedat) AS issuedat, pair.load_dts, COALESCE(pair.createdat, gap.createdat) AS createdat,
    'gap' AS diagnostico, COALESCE(pair.uuid_original, gap.uuid_original) AS uuid_original,
    COALESCE(pair.id_original, gap.id_original) AS id_original, wrong.columnas
FROM {value_pairs} AS pair
JOIN {invoices/values/wrong_columns.sql} AS wrong USING ({key})
JOIN {open_gaps} AS gap USING ({key})
WHERE pair.due AND (gap.tipo != 'diferente' OR (gap.columnas != wrong.columnas AND gap.columnas IN UNNEST(@covered)))
QUALIFY ROW_NUMBER() OVER (PARTITION BY pair.rfc, pair.clave ORDER BY gap.first_seen, gap.gap_id) = 1
