-- A sample of the log's invoices, to be looked up in the index in order to learn which ages it has pruned. It has a
-- limited number of invoices for each own index, day of issue, `is_rewritten` and `came_late`, chosen by a hash of the
-- uuid. The limit is `most_per_day` on the days from `first_day` to `last_day`, counted since 1970, and
-- `fewest_per_day` on the others. Each invoice's `weight` is how many invoices it represents, and `hour` is when it was
-- issued, in hours since 1970.
-- `own_index` is the RFC if it has a dedicated index, or '' for the shared one.
-- To prune is to delete for age, and only an invoice that was issued before `pruned_before` may have been pruned.
-- Earlier runs have judged the writes before `trusted_before`, so an invoice lost among those is an open gap by now.
WITH invoices AS (
    SELECT
        uuid,
        {{ owner }} AS own_index,
        MAX(DIV(UNIX_MICROS(issuedat), 3600000000)) AS hour,
        MAX(uuid_original) AS uuid_original,
        -- It was written so recently that even a young index should have it, yet long enough ago for the index to have
        -- pruned it since.
        LOGICAL_OR(COALESCE(load_dts >= {{ pruned_before }}, FALSE) AND load_dts < {{ trusted_before }}) AS is_rewritten,
        -- It first reached the log over 30 days after its issue, as a new client's history does.
        LOGICAL_AND(COALESCE(load_dts > TIMESTAMP_ADD(issuedat, INTERVAL 720 HOUR), FALSE)) AS came_late
    FROM {{ log }}
    WHERE
        rfc IS NOT NULL AND uuid IS NOT NULL
        -- An open gap was lost before it grew old, so its absence says nothing about pruning.
        AND uuid NOT IN (SELECT clave FROM {{ open_gaps }})
    GROUP BY uuid, own_index
    -- Nor does the absence of an old invoice that has only just reached the log, since it may have been lost too.
    HAVING LOGICAL_OR(COALESCE(load_dts < {{ trusted_before }}, TRUE) OR issuedat >= {{ pruned_before }})
),

limited AS (
    SELECT *, IF(DIV(hour, 24) BETWEEN {{ first_day }} AND {{ last_day }}, {{ most_per_day }}, {{ fewest_per_day }}) AS most
    FROM invoices
)

SELECT *, GREATEST(1, COUNT(*) OVER (PARTITION BY own_index, is_rewritten, came_late, DIV(hour, 24)) / most) AS weight
FROM limited
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY own_index, is_rewritten, came_late, DIV(hour, 24) ORDER BY MD5(uuid)) <= most
