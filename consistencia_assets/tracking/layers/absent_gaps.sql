SELECT absent_from, COUNT(*) AS gaps, MIN(gap.first_seen) AS since
FROM {looks} AS look
JOIN {open_gaps} AS gap ON gap.gap_id = look.gap_id
WHERE look.evidencia = 'eliminado'
GROUP BY absent_from
