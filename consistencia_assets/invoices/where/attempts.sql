-- One row is a message that a repair sent for an invoice whose uuid or id is one of the `keys`. The oldest comes first.
-- `tag` names the repair, `webhook_uuid` is the message's own mark, and `automatico` says that no person launched it.
SELECT sent_at, tag, webhook_uuid, automatico, layer, rfc, id, gap_id
FROM {{ attempts }}
WHERE uuid IN UNNEST({{ keys }}) OR id IN UNNEST({{ keys }})
ORDER BY sent_at, id
