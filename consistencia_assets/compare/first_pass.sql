-- A row for each suspect, one for all the keys that match, and one for each reason why events of a log are set aside.
-- The row `read` counts each side afresh, in the same snapshot, so that a row that went missing on the way shows.
SELECT {key}, outcome, CAST(SUM(source_rows) AS INT64) AS source_rows, CAST(SUM(target_rows) AS INT64) AS target_rows
FROM (
    SELECT {key_of_a_suspect}, outcome, source_rows, target_rows
    FROM (SELECT *, COALESCE(set_aside, IF(is_suspect, 'suspect', 'matched')) AS outcome FROM {compare/keys.sql})
    UNION ALL
    SELECT {null_key}, 'read', (SELECT COUNT(*) FROM {all_of_source}), (SELECT COUNT(*) FROM {all_of_target})
)
GROUP BY {key}, outcome
