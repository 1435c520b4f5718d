-- One row for each key that was read from the source and that a merge would change, with the kind of `change`:
--   inserted: the copy lacks the key.
--   updated: the copy has a live row with other values.
--   restored: the copy has the row, but marked as deleted.
--   repeated: the copy has the key more than once.
-- The key's columns are c0, c1 and so on, in the copy's types.
SELECT
    {{ paired_key }},
    CASE
        WHEN COUNT(*) > 1 THEN 'repeated'
        WHEN LOGICAL_OR(is_new) THEN 'inserted'
        WHEN LOGICAL_OR(is_live) THEN 'updated'
        ELSE 'restored'
    END AS change
FROM (
    SELECT {{ incoming_key }}, stored.c0 IS NULL AS is_new, stored.is_live, {{ differs }} AS differs
    FROM {{ incoming }} AS incoming
    LEFT JOIN {{ stored }} AS stored ON {{ same_key }}
) AS paired
GROUP BY {{ paired_key }}
HAVING COUNT(*) > 1 OR LOGICAL_OR(is_new OR differs OR NOT is_live)
