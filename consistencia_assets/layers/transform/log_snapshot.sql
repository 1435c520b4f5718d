-- From the rows issued in the window. A later row issued outside it takes the id out again; the second
-- look finds those.
SELECT rfc, id, uuid, issuedat, updatedat, load_dts, COALESCE(load_dts < @due_before, TRUE) AS due
FROM {store/log_rows.sql}
WHERE {store/in_scan.sql} AND id IS NOT NULL AND uuid IS NOT NULL AND rfc IS NOT NULL
QUALIFY {layers/transform/latest_row.sql} AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
