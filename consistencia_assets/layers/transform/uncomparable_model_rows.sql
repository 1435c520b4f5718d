SELECT id, rfc, issuedat
FROM {layers/transform/model_rows.sql}
WHERE
    (id IS NULL OR rfc IS NULL) AND issuedat >= @window_lower AND issuedat < @window_end
    AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
