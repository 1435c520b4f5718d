SELECT look.gap_id, COALESCE(look.evidencia, IF(pruned.uuid IS NULL, NULL, 'vencido')) AS evidencia
FROM {looks} AS look
JOIN {open_gaps} AS gap ON gap.gap_id = look.gap_id
LEFT JOIN {pruned} AS pruned ON pruned.uuid = gap.uuid AND pruned.rfc = gap.rfc
