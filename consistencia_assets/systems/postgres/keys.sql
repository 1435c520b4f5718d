-- One row for each unique index of the table with this oid whose columns are all NOT NULL, with their names.
-- The primary key comes first, and then the indices with the fewest columns.
-- An index lists the columns of INCLUDE after those of its key, and lists an expression as column 0.
-- A partial index, which has an indpred, is left out, because it makes only some rows unique.
SELECT array_agg(attname::text ORDER BY place) AS columns
FROM pg_catalog.pg_index
CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS part (number, place)
LEFT JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (indrelid, number)
WHERE indrelid = {oid} AND indisunique AND indisvalid AND indpred IS NULL AND place <= indnkeyatts
GROUP BY indexrelid, indisprimary
HAVING bool_and(attnotnull IS TRUE)
ORDER BY indisprimary DESC, count(*), indexrelid
