-- A missing or doubled invoice that is now there once closes its gap only when its values have been judged. While a
-- difference is still settling, the gap stays open. If the values could not be read, the look says nothing of the gap.
WITH mended AS (
    SELECT gap.gap_id, pair.clave IS NULL AS is_unread, differing.differs AND NOT pair.due AS is_settling
    FROM {open_gaps} AS gap
    JOIN {verdicts} AS verdict USING ({key})
    LEFT JOIN {value_pairs} AS pair USING ({key})
    LEFT JOIN (SELECT DISTINCT {key}, TRUE AS differs FROM {differences}) AS differing USING ({key})
    WHERE gap.tipo != 'diferente' AND verdict.source_rows > 0 AND verdict.target_rows > 0
)

SELECT look.gap_id, IF(mended.is_settling, NULL, look.evidencia) AS evidencia
FROM {looks} AS look
LEFT JOIN mended ON mended.gap_id = look.gap_id
WHERE NOT COALESCE(mended.is_unread, FALSE)
