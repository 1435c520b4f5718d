-- A gap that opened under another key cannot be looked up. The run has found its fault again, if that is in the window.
SELECT gap.gap_id, IF(keyed.gap_id IS NULL, 'vencido', look.evidencia) AS evidencia
FROM {open_gaps} AS gap
LEFT JOIN {gaps} AS keyed ON keyed.gap_id = gap.gap_id
LEFT JOIN {looks} AS look ON look.gap_id = gap.gap_id
