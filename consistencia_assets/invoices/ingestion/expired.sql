-- The evidence on each open gap, where a gap that would stay open closes as 'vencido' (expired) if its invoice is now
-- old enough for the index to have pruned it.
SELECT evidence.gap_id, COALESCE(evidence.evidencia, IF(pruned.uuid IS NULL, NULL, 'vencido')) AS evidencia
FROM {{ evidence }} AS evidence
JOIN {{ open_gaps }} AS gap ON gap.gap_id = evidence.gap_id
LEFT JOIN {{ pruned }} AS pruned ON pruned.uuid = gap.uuid AND pruned.rfc = gap.rfc
