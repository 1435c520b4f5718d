-- What a run or a look stored about one gap: that it saw the gap, or that its round did not.
SELECT gap_id, layer, run_id, run_at, origen, {formato} AS formato, {serie} AS serie, {ronda} AS ronda, TRUE AS is_seen
FROM {faltantes_avistamientos}
UNION ALL
SELECT gap_id, layer, run_id, run_at, 'run', 3, serie, ronda, FALSE
FROM {rounds}
WHERE gap_id IS NOT NULL
