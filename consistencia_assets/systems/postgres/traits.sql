-- One row on the table with this oid: the columns that a sequence fills, the columns that the role may not read, and
-- whether other tables inherit from it without being its partitions.
SELECT
    ARRAY(
        SELECT attname::text
        FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = {oid} AND (attidentity != '' OR pg_get_expr(adbin, adrelid) LIKE 'nextval(%')
    ) AS serial,
    ARRAY(
        SELECT attname::text FROM pg_catalog.pg_attribute
        WHERE attrelid = {oid} AND attnum > 0 AND NOT has_column_privilege(attrelid, attnum, 'SELECT')
    ) AS forbidden,
    EXISTS (
        SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class AS c ON c.oid = inhrelid
        WHERE inhparent = {oid} AND NOT relispartition
    ) AS has_heirs
