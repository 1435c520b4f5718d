-- A row for each invoice with an open gap whose copy has a wrong value that no gap records yet, in the columns of a new
-- gap of the kind 'diferente'. Such an invoice was missing or duplicated and has arrived wrong, or it is now wrong in
-- other columns than before. It must be recorded now, because outside the window no later run would compare it.
-- `pairs` has a row for each invoice, with its values on both sides. It is not about pairs of a uuid and an RFC.
-- A gap's `columnas` lists its wrong columns. If one of those is no longer compared, the list would seem to have
-- changed although the invoice has not. So a changed list counts only if the old one is among `compared_lists`, which
-- are the lists whose columns are all still compared.
-- The `diagnostico` 'gap' says that no write in progress explains the gap. `uuid_original` and `id_original` are
-- spelled as the source spells them.
SELECT
    COALESCE(pair.rfc, gap.rfc) AS rfc,
    pair.clave,
    'diferente' AS tipo,
    -- A lookup at Syntage gives only an invoice's values, so its keys and dates may have to come from the gap.
    COALESCE(pair.uuid, gap.uuid) AS uuid,
    COALESCE(pair.id, gap.id) AS id,
    COALESCE(pair.issuedat, gap.issuedat) AS issuedat,
    pair.load_dts,
    COALESCE(pair.createdat, gap.createdat) AS createdat,
    'gap' AS diagnostico,
    COALESCE(pair.uuid_original, gap.uuid_original) AS uuid_original,
    COALESCE(pair.id_original, gap.id_original) AS id_original,
    wrong.columnas
FROM {{ pairs }} AS pair
JOIN {{ wrong_columns }} AS wrong USING ({{ key.columns }})
JOIN {{ open_gaps }} AS gap USING ({{ key.columns }})
WHERE
    pair.due
    AND (gap.tipo != 'diferente' OR (gap.columnas != wrong.columnas AND gap.columnas IN UNNEST({{ compared_lists }})))
-- An invoice may have gaps of two kinds open.
QUALIFY ROW_NUMBER() OVER (PARTITION BY pair.rfc, pair.clave ORDER BY gap.first_seen, gap.gap_id) = 1
