"""A table or a view of PostgreSQL, as one side of a comparison or as the source of a feed."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.postgres.catalog import PostgresCatalog
from consistencia_assets.systems.postgres.lookup import key_conditions
from consistencia_assets.systems.postgres.session import Session, connect
from consistencia_assets.systems.postgres.types import Attribute, compared_field, copied_field, value_expression
from consistencia_assets.systems.side import Field, Selection
from consistencia_assets.systems.sql.table import SqlTable


class PostgresTable(SqlTable[Session, Attribute]):
    """A table or a view of PostgreSQL. `SqlTable` does the reading, with the session, types and lookups given here."""

    system = "postgresql"
    icon = "postgres"
    dialect = "postgres"

    @classmethod
    def connect(cls, url: str, label: str, settings: Settings) -> Session:
        return connect(url, label, settings)

    @classmethod
    def catalog(cls, connection: str, session: Session) -> PostgresCatalog:
        return PostgresCatalog(connection, session)

    def field_of(self, column: Attribute) -> Field:
        """The column in the terms that all sides share. A feed (`is_copied`) reads a few more types as plain text."""
        return copied_field(column) if self.is_copied else compared_field(column)

    def value_of(self, column: Attribute) -> str:
        """The SQL expression that reads the column as its field's `sql_type`."""
        return value_expression(column, is_copied=self.is_copied)

    def key_conditions(self, selection: Selection, columns: Sequence[Attribute], keys: pa.Table) -> Iterable[str]:
        """Conditions that every row with one of the keys meets, for the second look."""
        return key_conditions(selection, columns, keys)
