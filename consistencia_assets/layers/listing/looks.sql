SELECT
    gap.gap_id,
    CASE WHEN late.id IS NOT NULL THEN 'encontrado' WHEN answer.deleted THEN 'eliminado' END AS evidencia
FROM {open_gaps} AS gap
LEFT JOIN {arrived} AS late ON late.rfc = gap.rfc AND late.id = gap.id
LEFT JOIN {syntage_answers} AS answer ON answer.rfc = gap.rfc AND answer.id = gap.id
