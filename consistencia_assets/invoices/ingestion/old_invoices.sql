-- Up to so many invoices of each index and day, each standing for its share of the others. An open gap was lost before
-- it grew old, and an old invoice that has only just reached the log may be lost too, so neither says anything of pruning.
WITH invoices AS (
    SELECT
        uuid,
        {invoices/ingestion/own_index.sql} AS own_index,
        MAX({invoices/ingestion/hour_of_issue.sql}) AS hour,
        MAX(uuid_original) AS uuid_original,
        -- The index has had time to prune what was written then.
        LOGICAL_OR({invoices/ingestion/is_rewritten.sql} AND load_dts < LEAST(@written_since, @a_week_ago)) AS is_rewritten,
        -- It first reached the log over 30 days after its issue, as a new client's history does.
        LOGICAL_AND(COALESCE(load_dts > TIMESTAMP_ADD(issuedat, INTERVAL 720 HOUR), FALSE)) AS came_late
    FROM {logged}
    WHERE
        rfc IS NOT NULL AND uuid IS NOT NULL
        AND uuid NOT IN (SELECT clave FROM {all_open_gaps})
    GROUP BY uuid, own_index
    HAVING LOGICAL_OR(COALESCE(load_dts < LEAST(@written_since, @a_week_ago), TRUE) OR issuedat >= @pruned_before)
),

sized AS (
    SELECT *, IF(DIV(hour, 24) BETWEEN @most_from_day AND @most_to_day, @most_per_day, @fewest_per_day) AS most
    FROM invoices
)

SELECT *, GREATEST(1, COUNT(*) OVER (PARTITION BY own_index, is_rewritten, came_late, DIV(hour, 24)) / most) AS weight
FROM sized
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY own_index, is_rewritten, came_late, DIV(hour, 24) ORDER BY MD5(uuid)) <= most
