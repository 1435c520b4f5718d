SELECT *
FROM {unexplained}
WHERE gap_id NOT IN (
    SELECT gap.gap_id
    FROM {store/log_rows.sql} AS logged
    JOIN {unexplained} AS gap ON logged.uuid = gap.clave AND logged.rfc = gap.rfc
    WHERE {store/in_scan_or_undated.sql}
)
