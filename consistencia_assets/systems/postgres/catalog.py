"""The tables of a PostgreSQL database, with their keys."""

from typing import Any

from consistencia_assets.systems.catalog import Catalog, ForeignKey, ListedTable, TableDetails, TableName
from consistencia_assets.systems.postgres.client import Session, literal
from consistencia_assets.systems.postgres.side import copied_field

_SCHEMAS = "SELECT nspname::text AS name FROM pg_catalog.pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'"
# A table that inherits, and adds no column, is a partition of the kind that PostgreSQL had before version 10.
_TABLES = """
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
"""
_NAME = """
SELECT nspname::text AS schema, relname::text AS name
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
WHERE c.oid = {oid}
"""
_TRAITS = """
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
"""
# An index lists the columns of INCLUDE after those of its key, and an expression as column 0.
_KEYS = """
SELECT array_agg(attname::text ORDER BY place) AS columns
FROM pg_catalog.pg_index
CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS part (number, place)
LEFT JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (indrelid, number)
WHERE indrelid = {oid} AND indisunique AND indisvalid AND indpred IS NULL AND place <= indnkeyatts
GROUP BY indexrelid, indisprimary
HAVING bool_and(attnotnull IS TRUE)
ORDER BY indisprimary DESC, count(*), indexrelid
"""
# A foreign key to a partitioned table has a further row for each partition.
_FOREIGN_KEYS = """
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
"""


class PostgresCatalog(Catalog):
    def __init__(self, connection: str, session: Session) -> None:
        super().__init__(connection)
        self._session = session

    def schemas(self) -> list[str]:
        return [row["name"] for row in self._rows(_SCHEMAS)]

    def tables(self, schema: str) -> list[ListedTable]:
        rows = self._rows(_TABLES, schema=literal(schema))
        return [ListedTable(TableName(schema, row.pop("name")), **row) for row in rows]

    def details(self, table: TableName) -> TableDetails:
        relation = self._session.describe(str(table))
        [traits] = self._rows(_TRAITS, oid=relation.oid)
        keys = [row["columns"] for row in self._rows(_KEYS, oid=relation.oid)]
        foreign_keys = [
            ForeignKey(row["columns"], TableName(row["schema"], row["name"]), row["parent_columns"])
            for row in self._rows(_FOREIGN_KEYS, oid=relation.oid)
        ]
        return TableDetails(list(map(copied_field, relation.attributes)), keys, foreign_keys, **traits)

    def _find(self, typed: str) -> TableName:
        return TableName(**self._rows(_NAME, oid=self._session.describe(typed).oid)[0])

    def _rows(self, query: str, **values: object) -> list[dict[str, Any]]:
        return self._session.rows(query.format(**values))
