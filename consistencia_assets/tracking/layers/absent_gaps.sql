-- A row for each side from which the keys of open gaps have vanished: how many gaps, and when the first of them opened.
-- `evidence` is the result of evidence.sql, where 'eliminado' marks a gap that would close because its key was deleted.
SELECT absent_from, COUNT(*) AS gaps, MIN(first_seen) AS since
FROM {{ evidence }}
WHERE evidencia = 'eliminado'
GROUP BY absent_from
