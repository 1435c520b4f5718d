SELECT DISTINCT found.source, found.error, found.record
FROM {set_aside} AS found
WHERE NOT EXISTS (
    SELECT 1
    FROM {invoices_consistency_quarantine} AS known
    WHERE known.source = found.source AND known.record = found.record
)
