-- Of the copy's live rows: how many the source has the key of, and how many of those differ in one column or in most.
SELECT
    COUNT(*) AS shared,
    COUNT(IF(differing_columns > 0, 1, NULL)) AS differing,
    COUNT(IF(differing_columns > @half_of_the_columns, 1, NULL)) AS unlike
FROM (
    SELECT {differing_columns} AS differing_columns
    FROM {incoming} AS incoming
    JOIN {target} AS stored ON {same_key}
    WHERE {is_live}
)
