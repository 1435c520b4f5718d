SELECT
    (SELECT COUNT(*) FROM {stored_rows} WHERE is_live) AS live_rows,
    (SELECT COUNT(*) FROM {arriving} WHERE was_live) AS rewritten,
    (SELECT COUNT(*) FROM {arriving} WHERE is_stored) AS stored,
    (SELECT COUNT(*) FROM {leaving} WHERE is_removed) AS removed
