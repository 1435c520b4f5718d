-- Every layer spells a row of the log alike, so that it is quarantined once among them.
SELECT uuid_original AS uuid, id_original AS id, rfc_original AS rfc, issuedat, load_dts
FROM {log_second_look} AS logged
WHERE {layers/lacks_a_key.sql} AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
