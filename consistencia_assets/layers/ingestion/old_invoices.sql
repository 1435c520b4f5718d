-- Up to so many invoices of each index and day, each standing for its share of the others. An open gap was
-- lost before it grew old, so it says nothing of pruning.
WITH invoices AS (
    SELECT
        uuid,
        {layers/ingestion/own_index.sql} AS own_index,
        MAX({layers/ingestion/hour_of_issue.sql}) AS hour,
        MAX(uuid_original) AS uuid_original
    FROM {store/log_rows.sql}
    WHERE {store/in_scan.sql} AND rfc IS NOT NULL AND uuid IS NOT NULL AND uuid NOT IN (SELECT uuid FROM {open_gaps})
    GROUP BY uuid, own_index
)

SELECT *, COUNT(*) OVER (PARTITION BY own_index, DIV(hour, 24)) AS of_its_day
FROM invoices
QUALIFY ROW_NUMBER() OVER (PARTITION BY own_index, DIV(hour, 24) ORDER BY MD5(uuid)) <= @most_per_day
