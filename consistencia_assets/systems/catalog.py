"""What a database says of its own tables. No row of a table is read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import BadRequest, Refused, SystemFault
from consistencia_assets.systems.side import Field


@dataclass(frozen=True, order=True)
class TableName:
    schema: str
    name: str

    def __str__(self) -> str:
        """As `table` takes it in consistencia.yaml."""
        parts = (self.schema, self.name)
        return ".".join(one if one.isidentifier() else '"' + one.replace('"', '""') + '"' for one in parts)


@dataclass(frozen=True)
class ListedTable:
    name: TableName
    # Why a copy of the schema is complete without it, if it is, as a plural such as "views".
    needless_as: str | None = None
    # Why it cannot be read, if it cannot, likewise.
    unreadable_as: str | None = None


@dataclass(frozen=True)
class ForeignKey:
    columns: Sequence[str]
    parent: TableName
    parent_columns: Sequence[str]


@dataclass(frozen=True)
class TableDetails:
    # As a feed copies them.
    fields: Sequence[Field]
    # Each list of columns that is unique and never NULL. The primary key comes first.
    keys: Sequence[Sequence[str]]
    foreign_keys: Sequence[ForeignKey] = ()
    # The columns that a sequence fills.
    serial: Sequence[str] = ()
    # The columns that the role may not read.
    forbidden: Sequence[str] = ()
    # Whether a read also gives the rows of tables that inherit from it, among which no key is enforced.
    has_heirs: bool = False


class Catalog(ABC):
    def __init__(self, connection: str) -> None:
        self.connection = connection

    @abstractmethod
    def schemas(self) -> list[str]: ...

    @abstractmethod
    def tables(self, schema: str) -> list[ListedTable]: ...

    @abstractmethod
    def details(self, table: TableName) -> TableDetails: ...

    @abstractmethod
    def _find(self, typed: str) -> TableName: ...

    def locate(self, typed: str) -> TableName | None:
        """The table that a feed with this `table` reads, if there is one."""
        try:
            return self._find(typed)
        except (Refused, SystemFault) as error:
            if isinstance(error, SystemFault) and error.transient:
                raise
            return None

    def schema_called(self, typed: str) -> str:
        """Names match in any case, unless one is spelt just so."""
        schemas, name = self.schemas(), typed.strip().strip('"')
        found = [one for one in schemas if one == name] or [one for one in schemas if one.lower() == name.lower()]
        if len(found) != 1:
            raise BadRequest(f"{self.connection} has no schema {name}. It has {listed(sorted(schemas))}.")
        return found[0]


def listed(names: Iterable[object], most: int = 20) -> str:
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
