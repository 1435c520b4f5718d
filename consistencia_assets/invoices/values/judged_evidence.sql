-- The evidence on each open gap, corrected for the values of a missing or duplicated invoice that has been repaired.
-- `evidencia` is the reason to close a gap, or NULL if the lookup found the gap still there.
-- The gap of such an invoice may close only when the invoice's values have been judged:
--   while a difference is too recent to judge, `evidencia` becomes NULL, so the gap stays open;
--   if the values could not be read at all, the gap gets no row, as if it had not been looked up.
-- `pairs` has a row for each invoice whose values were read on both sides, with those values side by side.
WITH arrived AS (
    SELECT gap.gap_id, pair.clave IS NULL AS is_unread, differing.differs AND NOT pair.due AS is_settling
    FROM {{ open_gaps }} AS gap
    JOIN {{ verdicts }} AS verdict USING ({{ key.columns }})
    LEFT JOIN {{ pairs }} AS pair USING ({{ key.columns }})
    LEFT JOIN (SELECT DISTINCT {{ key.columns }}, TRUE AS differs FROM {{ differences }}) AS differing USING ({{ key.columns }})
    WHERE gap.tipo != 'diferente' AND verdict.source_rows > 0 AND verdict.target_rows > 0
)

SELECT evidence.gap_id, IF(arrived.is_settling, NULL, evidence.evidencia) AS evidencia
FROM {{ evidence }} AS evidence
LEFT JOIN arrived ON arrived.gap_id = evidence.gap_id
WHERE NOT COALESCE(arrived.is_unread, FALSE)
