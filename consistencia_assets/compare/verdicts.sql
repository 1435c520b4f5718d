-- A row for each key that was looked up, with what the second look found:
--   source_rows, target_rows: how many rows each live side has for the key, at any date.
--   counts_in_source, counts_in_target: the first pass saw the key on that side, and it is still in the window there.
--     Only such a key can be a finding, so that every finding is among the rows that the run reports as compared.
--   due: every row of the key is old enough to be judged.
--   is_missing, is_surplus: only the source, or only the target, has the key.
--   is_outdated: the target's version of the record is older than the source's. Only sides with versions have this.
-- `source` and `target` have what the live sides gave. `keys` has the keys that were looked up, and says whether the
-- first pass saw each on either side (`seen_in_source`, `seen_in_target`).
WITH all_rows AS (
    -- One aggregation of these four parts takes less time than joining them. The last two are what the first pass saw,
    -- so their `in_window` means that it saw the key on that side.
    SELECT {{ key.columns }}, 'source' AS part, in_window, due {% if has_versions %}, version {% endif %}
    FROM {{ source }}
    UNION ALL
    SELECT {{ key.columns }}, 'target', in_window, due {% if has_versions %}, version {% endif %}
    FROM {{ target }}
    UNION ALL
    SELECT {{ key.columns }}, 'first source', seen_in_source, TRUE {% if has_versions %}, NULL {% endif %}
    FROM {{ keys }}
    UNION ALL
    SELECT {{ key.columns }}, 'first target', seen_in_target, TRUE {% if has_versions %}, NULL {% endif %}
    FROM {{ keys }}
),

by_key AS (
    SELECT
        {{ key.columns }},
        COUNT(IF(part = 'source', 1, NULL)) AS source_rows,
        COUNT(IF(part = 'target', 1, NULL)) AS target_rows,
        LOGICAL_OR(part = 'source' AND in_window) AND LOGICAL_OR(part = 'first source' AND in_window) AS counts_in_source,
        LOGICAL_OR(part = 'target' AND in_window) AND LOGICAL_OR(part = 'first target' AND in_window) AS counts_in_target,
        {% if has_versions %}
        COALESCE(MAX(IF(part = 'target', version, NULL)) < MAX(IF(part = 'source', version, NULL)), FALSE) AS is_outdated,
        {% endif %}
        LOGICAL_AND(due) AS due
    FROM all_rows
    GROUP BY {{ key.columns }}
    -- A side may have answered with the rows of other keys too.
    HAVING LOGICAL_OR(part = 'first source')
)

SELECT
    *,
    due AND counts_in_source AND target_rows = 0 AS is_missing,
    due AND counts_in_target AND source_rows = 0 AS is_surplus
FROM by_key
