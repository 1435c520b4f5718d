-- One row for each of the `columns`, in order, with its name and type. `oid` is their table's, or 0 for a query's.
-- `types.Attribute` describes each field. `typed` follows each domain down to the type beneath it.
-- typtype is d for a domain, e for an enum and b for a base type.
-- A modifier, such as a length, is -1 where none is set, so GREATEST takes the one that the column or its domain has.
-- A primary key does not count if other tables inherit from this one (relhassubclass), since their rows may repeat it.
WITH RECURSIVE typed AS (
    SELECT attnum, attname, format_type(atttypid, atttypmod) AS declared, atttypid AS type_id, atttypmod AS modifier
    FROM ({columns}) AS columns (attnum, attname, atttypid, atttypmod)
    UNION ALL
    SELECT attnum, attname, declared, typbasetype, GREATEST(modifier, typtypmod)
    FROM typed JOIN pg_catalog.pg_type AS t ON t.oid = type_id
    WHERE typtype = 'd'
)
SELECT
    attname::text AS name,
    declared AS declared_type,
    CASE
        WHEN typtype = 'e' THEN 'anyenum'
        WHEN typcategory = 'A' THEN 'anyarray'
        WHEN typtype = 'b' THEN typname::text
        ELSE ''
    END AS base_type,
    format_type(type_id, -1) AS base_sql,
    format_type(type_id, modifier) AS sized_type,
    modifier,
    EXISTS (
        SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_class AS c ON c.oid = indrelid
        WHERE indrelid = {oid} AND indisprimary AND indisvalid AND indnkeyatts = 1 AND indkey[0] = attnum
            AND NOT relhassubclass
    ) AS is_primary_key,
    ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = type_id) AS labels,
    current_setting('server_encoding') = 'UTF8' AS is_unicode,
    current_setting('server_version_num')::int / 10000 AS server_version
FROM typed JOIN pg_catalog.pg_type AS t ON t.oid = type_id
WHERE typtype != 'd'
ORDER BY attnum
