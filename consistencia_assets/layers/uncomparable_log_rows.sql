-- Every layer spells a row of the log alike, so that it is quarantined once among them.
SELECT uuid_original AS uuid, id_original AS id, rfc_original AS rfc, issuedat, load_dts
FROM {log_second_look}
WHERE
    (uuid IS NULL OR rfc IS NULL OR issuedat IS NULL OR (id IS NULL AND @layer != 'ingestion'))
    AND COALESCE(issuedat, load_dts) >= @window_lower AND COALESCE(issuedat, load_dts) < @window_end
    AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
