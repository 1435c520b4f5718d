-- The recent canaries of other passes that were sent before this pass's own.
SELECT COUNT(*) AS canaries
FROM {invoices_reprocess_canaries} AS other
CROSS JOIN (SELECT MIN(sent_at) AS sent_at FROM {invoices_reprocess_canaries} WHERE run_id = @pass_id) AS own
WHERE
    other.sent_at > @under_way_since
    AND (other.sent_at < own.sent_at OR (other.sent_at = own.sent_at AND other.run_id < @pass_id))
