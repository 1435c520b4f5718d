-- One row for each foreign key of the table with this oid: its columns, and the table and the columns that it refers to.
-- A foreign key to a partitioned table has a further constraint for each partition, which `conparentid = 0` leaves out.
SELECT
    array_agg(own.attname::text ORDER BY place) AS columns,
    nspname::text AS schema,
    relname::text AS name,
    array_agg(other.attname::text ORDER BY place) AS parent_columns
FROM pg_catalog.pg_constraint AS k
CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS part (own_number, other_number, place)
JOIN pg_catalog.pg_attribute AS own ON (own.attrelid, own.attnum) = (conrelid, own_number)
JOIN pg_catalog.pg_attribute AS other ON (other.attrelid, other.attnum) = (confrelid, other_number)
JOIN pg_catalog.pg_class AS c ON c.oid = confrelid
JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
WHERE conrelid = {oid} AND contype = 'f' AND conparentid = 0
GROUP BY k.oid, nspname, relname
ORDER BY min(own_number), k.oid
