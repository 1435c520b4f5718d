SELECT id, rfc, issuedat
FROM {layers/transform/model_rows.sql}
WHERE {store/in_scan.sql} AND (id IS NULL OR rfc IS NULL) AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
