-- Counts things that are wrong by kind and by column, and picks a few of each kind, in one pass over them.
-- `wrong` has a row for each, with at least `record_key`, `kind`, and `column_names`, which has commas between the
-- columns that differ. They are counted apart for each value of the columns in `apart`, which must include `kind`.
-- A row whose `column_name` is empty is an example, and its `n` counts its kind. In any other row, `n` counts those of
-- its kind that differ in that column.
-- Sorting by length first puts keys that are numbers in their numeric order.
SELECT wrong.*, column_name, COUNT(*) OVER (PARTITION BY {{ apart }}, column_name) AS n
FROM {{ wrong }} AS wrong
CROSS JOIN UNNEST(SPLIT(IF(column_names IS NULL, '', CONCAT(',', column_names)), ',')) AS column_name
WHERE TRUE
QUALIFY
    ROW_NUMBER() OVER (PARTITION BY {{ apart }}, column_name ORDER BY LENGTH(record_key), record_key)
    <= IF(column_name = '', {{ few }}, 1)
