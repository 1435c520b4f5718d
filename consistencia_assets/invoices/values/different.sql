-- A row for each invoice that the run covers and whose copy has a wrong value, in the columns of a gap of the kind
-- 'diferente'. `columnas` names the wrong columns. The invoice is a finding only if it is `due`: if either side changed
-- too recently, the right value may still be on its way.
-- `pairs` has each invoice's values on both sides. `diagnostico` is always 'gap', which means a real fault and not a
-- load in progress. A verdict's `counts_in_source` says that the run covers the key in the source, and `rfcs_in_error`
-- has the RFCs that have no exact result.
SELECT
    rfc, clave, 'diferente' AS tipo, uuid, id, issuedat, load_dts, createdat, 'gap' AS diagnostico, uuid_original,
    id_original, columnas, is_outside, due
FROM {{ pairs }} AS pair
JOIN {{ wrong_columns }} AS wrong USING ({{ key.columns }})
JOIN (SELECT {{ key.columns }} FROM {{ verdicts }} WHERE counts_in_source) AS covered USING ({{ key.columns }})
{% if rfcs_in_error %}
WHERE rfc NOT IN (SELECT rfc FROM {{ rfcs_in_error }})
{% endif %}
