SELECT source, error, COUNT(*) AS records
FROM {invoices_consistency_quarantine}
WHERE run_at = @run_at AND run_id = @run_id
GROUP BY source, error
ORDER BY records DESC, source, error
