WITH reported AS (
    SELECT run_id, run_at FROM {consistencia_ejecuciones}
    WHERE layer = @layer AND resultado != 'fallido' AND mode != 'feed-change'
)

SELECT source, error, record
FROM {invoices_consistency_quarantine}
WHERE
    source = @layer
    AND run_id NOT IN (SELECT run_id FROM reported)
    AND (run_id = @run_id OR COALESCE(run_at > (SELECT MAX(run_at) FROM reported), TRUE))
