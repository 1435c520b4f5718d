SELECT index_name AS _index, document_id AS _id, uuid, rfc
FROM {index_snapshot}
WHERE (uuid IS NULL OR rfc IS NULL) AND (@all_groups OR rfc IN UNNEST(@groups))
