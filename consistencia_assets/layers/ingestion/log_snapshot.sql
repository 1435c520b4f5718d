-- The first scan of the log: each pair's latest row among those issued in the window. A later row
-- issued outside it takes the pair out again; the second look finds those.
SELECT uuid, rfc, issuedat, updatedat, load_dts
FROM {store/log_rows.sql}
WHERE
    {store/in_scan.sql}
    AND uuid IS NOT NULL AND rfc IS NOT NULL
    AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
QUALIFY ROW_NUMBER() OVER (PARTITION BY uuid, rfc ORDER BY load_dts DESC, issuedat DESC, updatedat DESC) = 1
