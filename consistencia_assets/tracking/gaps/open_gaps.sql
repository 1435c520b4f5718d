SELECT {wanted}
FROM {tracking/gaps/states.sql}
WHERE layer IN UNNEST(@layers) AND (@all_groups OR rfc IN UNNEST(@groups)) AND (@all_gaps OR gap_id IN UNNEST(@gap_ids))
