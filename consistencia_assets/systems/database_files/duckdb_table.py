"""A table or a view in a DuckDB file that need not be the warehouse, as a side or as the source of a feed."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa

from consistencia_assets.core.errors import BadRequest, SystemFault, describe
from consistencia_assets.systems.catalog import TableName
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.files.finding import LocalFile
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.side import Field, Selection, Since, StreamedSide, unmendable
from consistencia_assets.systems.sql.names import WrittenName
from consistencia_assets.systems.sql.statement import one_select
from consistencia_assets.systems.sql.statements import Statements
from consistencia_assets.systems.warehouse_statements import DuckDBStatements
from consistencia_assets.systems.warehouse_table import field_of, select_from
from consistencia_assets.warehouse.duckdb import BorrowedDuckDB, DuckDBWarehouse
from consistencia_assets.warehouse.interface import Subquery, Table

# The digits of the integers that INT64 cannot hold.
_WIDE_INTEGERS = {"UBIGINT": (20, 0), "HUGEINT": (38, 0), "UHUGEINT": (38, 0)}


@dataclass(frozen=True)
class DuckDBTable(StreamedSide):
    """The file is opened read-only, by the same code that reads a warehouse on DuckDB."""

    path: Path
    # The table's name as the user wrote it. Without a schema, it is in `main`.
    table: str
    # A condition in GoogleSQL.
    where: str | None = None
    # Whether a feed is reading it.
    is_copied: bool = False
    # The connection through which the calling program holds the database open, if it does.
    borrowed: duckdb.DuckDBPyConnection | None = None
    # A query, whose result is read in place of a table. `table` is then only its name in messages.
    query: str | None = None

    system = "file"
    icon = "duckdb"
    label_separator = "[/#]"

    @property
    def label(self) -> str:
        return self.table if self.borrowed else f"{self.path}#{self.table}"

    def for_feed(self, since: Since | None = None) -> Self:
        return replace(self, is_copied=True)

    def fields(self, systems: Systems) -> Sequence[Field]:
        with self._opened(systems) as database:
            read = self._read
            columns = database.columns(read) if isinstance(read, Table) else database.columns_of_query(read)
        if columns is None:
            raise Unreadable(str(self.path), f"it has no table {self.table}. Write it as schema.table.")
        return [_as_copied(field) if self.is_copied else field for field in map(field_of, columns)]

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams every row that `where` keeps. `keys` is ignored, since the whole file is quick to read."""
        schema = selection.schema.arrow
        with self._opened(systems) as database:
            for batch in database.stream(select_from(self._read, replace(selection, dated_by=None), self.where)):
                yield batch.cast(schema)

    def primary_key(self, systems: Systems) -> Sequence[str]:
        with self._opened(systems) as database:
            return database.primary_key(self._table) if self.query is None else ()

    def statements(self, systems: Systems) -> Statements:
        with self._opened(systems) as database:
            if self.query is not None or database.is_view(self._table):
                raise unmendable(self, "is a query or a view")
            if database.owner(self._table):
                raise unmendable(self, "is a feed's copy, which `consistencia run` mends")
        return DuckDBStatements.of(self._table)

    def tables_beside(self, systems: Systems) -> list[TableName]:
        """The tables and views of the schema that this table's name has."""
        if self.table == "*":
            raise BadRequest(
                f"{self.label} names no schema, and a DuckDB file may have several. Write main.* after the #."
            )
        with self._opened(systems) as database:
            return [TableName(table.dataset, table.name) for table in database.tables(self._table.dataset)]

    @property
    def _read(self) -> Table | Subquery:
        return self._table if self.query is None else Subquery(one_select(self.query, "duckdb", self.label))

    @property
    def _table(self) -> Table:
        written = WrittenName.parse(self.table, self.label)
        return Table(written.schema or "main", written.name)

    @contextmanager
    def _opened(self, systems: Systems) -> Iterator[DuckDBWarehouse]:
        """The file as a warehouse that is only read. A failure in the block is the file's, and not the warehouse's."""
        if not self.borrowed:
            LocalFile(self.path)  # This says why the file cannot be read, if it cannot.
        settings = systems.settings
        own_file = settings.duckdb_path or settings.consistencia_home / "warehouse.duckdb"
        with tempfile.TemporaryDirectory(prefix="consistencia-duckdb-") as scratch:
            # The warehouse's own file must be read under the lock that its state directory has.
            home = settings.consistencia_home if self.path.resolve() == own_file else Path(scratch)
            of_the_file = settings.model_copy(update={"duckdb_path": self.path, "consistencia_home": home})
            try:
                given = self.borrowed and BorrowedDuckDB(settings, Path(scratch), self.borrowed)
                with closing(given or DuckDBWarehouse(of_the_file, Path(scratch))) as database:
                    yield database
            except SystemFault as fault:
                raise Unreadable(self.label, describe(fault), transient=fault.transient) from None


def _as_copied(field: Field) -> Field:
    """The column with what a feed needs in order to choose its type. One that no warehouse shares is copied as text."""
    declared = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", field.type_name)
    return replace(
        field,
        kind="text" if field.kind in ("interval", "other") else field.kind,
        precision_and_scale=(int(declared[1]), int(declared[2])) if declared else _WIDE_INTEGERS.get(field.type_name),
        is_float32=field.type_name == "FLOAT",
        lacks_zone=field.kind == "timestamp" and "ZONE" not in field.type_name,
    )
