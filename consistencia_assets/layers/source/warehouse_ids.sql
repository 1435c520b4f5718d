-- The first scan of the log: the ids whose latest row is issued in the window.
SELECT rfc, id, uuid, TRIM(id_original, @blanks) AS id_original
FROM {store/log_rows.sql}
WHERE
    id IS NOT NULL AND uuid IS NOT NULL AND rfc IS NOT NULL AND issuedat IS NOT NULL
    AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
QUALIFY
    ROW_NUMBER() OVER (PARTITION BY rfc, id ORDER BY load_dts DESC, issuedat DESC, updatedat DESC, uuid) = 1
    AND issuedat >= @window_lower AND issuedat < @window_end
