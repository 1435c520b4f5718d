"""What a database says about its own tables, from which `discover` proposes feeds. No row of a table is read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import BadRequest, Refused, SystemFault
from consistencia_assets.systems.side import Field


@dataclass(frozen=True, order=True)
class TableName:
    """A table's schema and name, exactly as the database has them."""

    schema: str
    name: str

    def __str__(self) -> str:
        """The name as `table` takes it in consistencia.yaml, with quotes around a part that needs them."""
        parts = (self.schema, self.name)
        return ".".join(part if part.isidentifier() else '"' + part.replace('"', '""') + '"' for part in parts)


@dataclass(frozen=True)
class ListedTable:
    """One of the tables and views of a schema, as `Catalog.tables` gives it."""

    name: TableName
    # The next two fields each give a reason to propose no feed for the table, or are None. A reason is a plural, under
    # which a message lists such tables.
    # This says that a copy of the schema is complete without the table, as with "views".
    needless_as: str | None = None
    # This says that the table cannot be read, as with "tables that the role may not read".
    unreadable_as: str | None = None


@dataclass(frozen=True)
class ForeignKey:
    """Some columns of a table, and the columns of the `parent` table that they refer to."""

    columns: Sequence[str]
    parent: TableName
    parent_columns: Sequence[str]


@dataclass(frozen=True)
class TableDetails:
    """What is needed to propose a feed for one table."""

    # The table's columns, as a feed would read them.
    fields: Sequence[Field]
    # Each list of columns that is unique and never NULL. The primary key comes first.
    keys: Sequence[Sequence[str]]
    foreign_keys: Sequence[ForeignKey] = ()
    # The columns that a sequence fills.
    serial: Sequence[str] = ()
    # The columns that the role may not read.
    forbidden: Sequence[str] = ()
    # Whether other tables inherit from this one. A read then also gives their rows, and no key is enforced across them.
    has_heirs: bool = False


class Catalog(ABC):
    """The tables of the database behind one connection. Each database has its own subclass."""

    def __init__(self, connection: str) -> None:
        self.connection = connection

    @abstractmethod
    def schemas(self) -> list[str]:
        """The names of the database's schemas."""

    @abstractmethod
    def tables(self, schema: str) -> list[ListedTable]:
        """Every table and view of the schema."""

    @abstractmethod
    def details(self, table: TableName) -> TableDetails:
        """The columns and the keys of a table."""

    @abstractmethod
    def find_table(self, typed: str) -> TableName:
        """The table that a user's text names. It raises if there is no such table, or if there are several."""

    def locate(self, typed: str) -> TableName | None:
        """The table that a feed with this `table` reads, or None if there is none.

        A transient failure is still raised.
        """
        try:
            return self.find_table(typed)
        except (Refused, SystemFault) as error:
            if isinstance(error, SystemFault) and error.transient:
                raise
            return None

    def schema_called(self, typed: str) -> str:
        """The schema that the user means. A name matches in any letter case, unless a schema has exactly that name."""
        schemas, name = self.schemas(), typed.strip().strip('"')
        found = [schema for schema in schemas if schema == name] or [
            schema for schema in schemas if schema.lower() == name.lower()
        ]
        if len(found) != 1:
            raise BadRequest(f"{self.connection} has no schema {name}. It has {listed(sorted(schemas))}.")
        return found[0]


def listed(names: Iterable[object], most: int = 20) -> str:
    """The names with commas between them, for a message. Past the first `most`, it only counts the rest."""
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
