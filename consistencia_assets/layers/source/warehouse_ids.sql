-- The ids with a row issued in the window. A later row issued outside it takes the id out again; the
-- second look finds those.
SELECT rfc, id, uuid, TRIM(id_original, @blanks) AS id_original
FROM {store/log_rows.sql}
WHERE
    {store/in_scan.sql} AND id IS NOT NULL AND uuid IS NOT NULL AND rfc IS NOT NULL
    AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
QUALIFY {layers/source/latest_row.sql}
