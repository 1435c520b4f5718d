-- One row for each table, view or foreign table whose name has `length` characters. The caller compares the
-- names without regard to case, which the server can do only for ASCII letters. is_visible says that the table is on
-- the search path.
-- The relkinds are a table, a partitioned table, a view, a materialized view and a foreign table.
SELECT c.oid::int8, relfilenode::int8, nspname::text AS schema, relname::text AS name,
    pg_table_is_visible(c.oid) AS is_visible
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND char_length(relname) = {length}
