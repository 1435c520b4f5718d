"""The tables of a MySQL server, with their keys. What other systems call a schema, MySQL calls a database."""

from itertools import groupby
from operator import itemgetter

from consistencia_assets.systems.catalog import Catalog, ForeignKey, ListedTable, TableDetails, TableName
from consistencia_assets.systems.mysql.lookup import text_literal
from consistencia_assets.systems.mysql.session import Session, is_table
from consistencia_assets.systems.mysql.types import field_of

_OWN_DATABASES = ("information_schema", "mysql", "performance_schema", "sys")
_UNIQUE_INDICES = """
    SELECT index_name, column_name, nullable FROM information_schema.statistics
    WHERE {is_table} AND non_unique = 0 ORDER BY index_name != 'PRIMARY', index_name, seq_in_index
"""
_FOREIGN_KEYS = """
    SELECT constraint_name, referenced_table_schema, referenced_table_name, column_name, referenced_column_name
    FROM information_schema.key_column_usage
    WHERE {is_table} AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position
"""


class MySqlCatalog(Catalog):
    """Answers from information_schema, through an open session. That shows only the tables that the user may use."""

    def __init__(self, connection: str, session: Session) -> None:
        super().__init__(connection)
        self._session = session

    def schemas(self) -> list[str]:
        return [name for [name] in self._session.rows("SHOW DATABASES") if name not in _OWN_DATABASES]

    def tables(self, schema: str) -> list[ListedTable]:
        query = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema ="
        needless_as = {"VIEW": "views", "SEQUENCE": "sequences"}
        rows = self._session.rows(f"{query} {text_literal(schema)}")
        return [ListedTable(TableName(schema, name), needless_as.get(kind)) for name, kind in rows]

    def details(self, table: TableName) -> TableDetails:
        columns, keys, foreign_keys = self._session.columns(table), [], []
        for _, group in groupby(self._session.rows(_UNIQUE_INDICES.format(is_table=is_table(table))), itemgetter(0)):
            _, names, nullable = zip(*group, strict=True)
            # A part of an index that is an expression has no column's name.
            if all(names) and not any(nullable):
                keys.append(names)
        references = self._session.rows(_FOREIGN_KEYS.format(is_table=is_table(table)))
        for (_, schema, parent), group in groupby(references, itemgetter(0, 1, 2)):
            *_, own_columns, parent_columns = zip(*group, strict=True)
            foreign_keys.append(ForeignKey(own_columns, TableName(schema, parent), parent_columns))
        serial = [column.name for column in columns if column.is_auto_increment]
        return TableDetails(list(map(field_of, columns)), keys, foreign_keys, serial)

    def find_table(self, typed: str) -> TableName:
        return self._session.find(typed)
