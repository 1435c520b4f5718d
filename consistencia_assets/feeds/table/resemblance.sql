-- One row, with three counts of the copy's live rows: those whose key the source has, those among them that differ from
-- the source's row in any column, and those that differ from it in most columns.
-- They show whether the source is still the table that the copy was made from.
-- `incoming` has the source's rows, and `differing_columns` is the number of columns in which a pair of rows differs.
SELECT
    COUNT(*) AS shared,
    COUNT(IF(differing_columns > 0, 1, NULL)) AS differing,
    COUNT(IF(differing_columns > {{ half_of_the_columns }}, 1, NULL)) AS mostly_different
FROM (
    SELECT {{ differing_columns }} AS differing_columns
    FROM {{ incoming }} AS incoming
    JOIN {{ stored }} AS stored ON {{ same_key }}
    WHERE stored.is_live
)
