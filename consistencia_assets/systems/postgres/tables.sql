-- One row for each table or view of the schema, with the reasons why it needs no feed or cannot be read, or NULLs.
-- A table that inherits and adds no column is a partition of the kind that PostgreSQL had before version 10.
-- relkind is r for a table, p for a partitioned one, v for a view, m for a materialized one and f for a foreign table.
SELECT
    relname::text AS name,
    CASE
        WHEN relispartition OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid) AND NOT EXISTS (
            SELECT FROM pg_catalog.pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attinhcount = 0
        ) THEN 'partitions, whose rows are read through their parent table'
        WHEN relkind IN ('v', 'm') THEN 'views'
        WHEN relkind = 'f' THEN 'foreign tables'
        WHEN EXISTS (
            SELECT FROM pg_catalog.pg_depend
            WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid AND deptype = 'e'
        ) THEN 'tables of an extension'
    END AS needless_as,
    CASE
        WHEN NOT (has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'))
            THEN 'tables that the role may not read'
        WHEN row_security_active(c.oid) THEN 'tables whose row-level security would hide rows from the role'
    END AS unreadable_as
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname = {schema}
