-- Up to so many invoices of each index and day, each standing for its share of the others. An open gap was
-- lost before it grew old, so it says nothing of pruning.
WITH invoices AS (
    SELECT
        uuid,
        {invoices/ingestion/own_index.sql} AS own_index,
        MAX({invoices/ingestion/hour_of_issue.sql}) AS hour,
        MAX(uuid_original) AS uuid_original
    FROM {logged}
    WHERE
        rfc IS NOT NULL AND uuid IS NOT NULL
        AND uuid NOT IN (SELECT clave FROM {all_open_gaps})
    GROUP BY uuid, own_index
),

sized AS (
    SELECT *, IF(DIV(hour, 24) BETWEEN @most_from_day AND @most_to_day, @most_per_day, @fewest_per_day) AS most
    FROM invoices
)

SELECT *, GREATEST(1, COUNT(*) OVER (PARTITION BY own_index, DIV(hour, 24)) / most) AS weight
FROM sized
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY own_index, DIV(hour, 24) ORDER BY MD5(uuid)) <= most
