SELECT index_name, uuid, rfc, updatedat
FROM {index_snapshot}
WHERE uuid IS NOT NULL AND rfc IS NOT NULL AND (@all_groups OR rfc IN UNNEST(@groups))
