SELECT sent_at, tag, webhook_uuid, automatico, layer, rfc, id, gap_id
FROM {invoices_reprocess_attempts}
WHERE uuid IN UNNEST(@keys) OR id IN UNNEST(@keys)
ORDER BY sent_at, id
