-- The keys that a merge would change.
SELECT
    {key},
    CASE
        WHEN COUNT(*) > 1 THEN 'repeated'
        WHEN LOGICAL_OR(is_new) THEN 'inserted'
        WHEN LOGICAL_OR(is_live) THEN 'updated'
        ELSE 'restored'
    END AS change
FROM (
    SELECT {incoming_key}, stored.{column0} IS NULL AS is_new, {is_live} AS is_live, {differs} AS differs
    FROM {incoming} AS incoming
    LEFT JOIN (SELECT * FROM {target} AS stored WHERE {may_be_incoming}) AS stored ON {same_key}
)
GROUP BY {key}
HAVING COUNT(*) > 1 OR LOGICAL_OR(is_new OR differs OR NOT is_live)
