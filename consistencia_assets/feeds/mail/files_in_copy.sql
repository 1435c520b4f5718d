-- What the copy itself tells of its files, for a feed that has no journal yet.
SELECT
    _hash, MIN({_mail}) AS message_id, MIN({_file}) AS name, MIN({_from}) AS sender, MIN({_subject}) AS subject,
    MIN({_received_at}) AS received_at
FROM {stored_rows}
WHERE is_live AND _hash IS NOT NULL
GROUP BY _hash
ORDER BY _hash
