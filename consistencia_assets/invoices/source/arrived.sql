SELECT rfc, id, issuedat FROM {invoices/source/unlisted_gaps.sql} WHERE has_arrived AND issuedat IS NOT NULL
