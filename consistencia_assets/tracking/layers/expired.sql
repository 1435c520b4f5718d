-- A row for each open gap, with its `evidencia`: the reason why it closes, or NULL if it stays open.
-- A gap that is not among `keyed_gaps` opened when the comparison had other key columns, and cannot be looked up.
-- It closes as 'vencido' (expired). If its row is still wrong and in the window, this run has found it again under the
-- new key.
SELECT gap.gap_id, IF(keyed.gap_id IS NULL, 'vencido', evidence.evidencia) AS evidencia
FROM {{ open_gaps }} AS gap
LEFT JOIN {{ keyed_gaps }} AS keyed ON keyed.gap_id = gap.gap_id
LEFT JOIN {{ evidence }} AS evidence ON evidence.gap_id = gap.gap_id
