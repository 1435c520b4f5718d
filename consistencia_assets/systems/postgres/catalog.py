"""The tables of a PostgreSQL database, with their keys."""

from typing import Any

from consistencia_assets.systems.catalog import Catalog, ForeignKey, ListedTable, TableDetails, TableName
from consistencia_assets.systems.postgres.session import Session, catalog_query
from consistencia_assets.systems.postgres.types import copied_field
from consistencia_assets.systems.sql.names import literal

# Every schema except PostgreSQL's own.
_SCHEMAS = "SELECT nspname::text AS name FROM pg_catalog.pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'"


class PostgresCatalog(Catalog):
    """Answers from the tables of `pg_catalog`, through an open session."""

    def __init__(self, connection: str, session: Session) -> None:
        super().__init__(connection)
        self._session = session

    def schemas(self) -> list[str]:
        return [row["name"] for row in self._session.rows(_SCHEMAS)]

    def tables(self, schema: str) -> list[ListedTable]:
        return [
            ListedTable(TableName(schema, row["name"]), row["needless_as"], row["unreadable_as"])
            for row in self._rows("tables.sql", schema=literal(schema))
        ]

    def details(self, table: TableName) -> TableDetails:
        """The table's columns as a feed would copy them, its keys, and what else `discover` needs to know of it."""
        found = self._session.find(str(table))
        fields = list(map(copied_field, self._session.attributes(found)))
        keys = [row["columns"] for row in self._rows("keys.sql", oid=found.oid)]
        foreign_keys = [
            ForeignKey(row["columns"], TableName(row["schema"], row["name"]), row["parent_columns"])
            for row in self._rows("foreign_keys.sql", oid=found.oid)
        ]
        [traits] = self._rows("traits.sql", oid=found.oid)
        return TableDetails(fields, keys, foreign_keys, traits["serial"], traits["forbidden"], traits["has_heirs"])

    def find_table(self, typed: str) -> TableName:
        return self._session.find(typed).name

    def _rows(self, file: str, **values: object) -> list[dict[str, Any]]:
        return self._session.rows(catalog_query(file, **values))
