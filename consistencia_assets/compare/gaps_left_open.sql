-- For a dry run: the open gaps that its looks would not have closed.
SELECT COUNT(*) AS gaps
FROM {open_gaps} AS gap
WHERE NOT EXISTS (SELECT 1 FROM {looks} AS look WHERE look.gap_id = gap.gap_id AND look.evidencia IS NOT NULL)
