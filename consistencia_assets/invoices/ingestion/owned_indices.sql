-- A row for each index in which invoices belong. `own_index` is its owner: an RFC, or '' for the shared index. `owned`
-- has those two as texts of the form 'owner/index'.
--   has_updatedat: the index stores when a document last changed, so a document that is out of date can be found.
--   ids_are_uuids: a document's `_id` is its uuid, so the index can hold an invoice under only one of its two RFCs.
SELECT
    *,
    index_name IN UNNEST({{ with_updatedat }}) AS has_updatedat,
    index_name IN UNNEST({{ with_uuid_ids }}) AS ids_are_uuids
FROM (
    SELECT SPLIT(entry, '/')[OFFSET(0)] AS own_index, SPLIT(entry, '/')[OFFSET(1)] AS index_name
    FROM UNNEST({{ owned }}) AS entry
)
