-- A row for each index that is some RFC's own. `owned` has texts of the form 'owner/index', where the owner is an RFC, or
-- is empty for the shared index. Where `ids_are_uuids`, the index can hold an invoice under only one of its two parties.
SELECT
    *,
    index_name IN UNNEST({{ with_updatedat }}) AS has_updatedat,
    index_name IN UNNEST({{ with_uuid_ids }}) AS ids_are_uuids
FROM (
    SELECT SPLIT(entry, '/')[OFFSET(0)] AS own_index, SPLIT(entry, '/')[OFFSET(1)] AS index_name
    FROM UNNEST({{ owned }}) AS entry
)
