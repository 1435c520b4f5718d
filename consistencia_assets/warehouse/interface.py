"""What the product asks of a warehouse. Queries and type names are GoogleSQL on every engine."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any, Protocol

import pyarrow as pa

from consistencia_assets.core.errors import BadRequest, SystemFault

Row = dict[str, Any]
# A sequence is an ARRAY<STRING>. A datetime is a TIMESTAMP, or a DATETIME if it has no zone.
# None has no type, so it is no parameter.
Parameter = str | int | bool | date | Sequence[str]

WORK_TABLE_LIFE = timedelta(days=1)
BATCH_ROWS = 50_000

_ARROW_TYPES = {
    "STRING": pa.string(),
    "INT64": pa.int64(),
    "FLOAT64": pa.float64(),
    "BOOL": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str = ""
    # Of a column that we declare: never NULL in our rows, though created as nullable.
    # Of one that we find: refuses NULL.
    required: bool = False
    has_default: bool = False
    # Of one that we find: its name and its type as the engine itself spells them.
    spelt: str = field(default="", compare=False)
    native_type: str = field(default="", compare=False)


@dataclass(frozen=True)
class Schema:
    """A table as declared once, for its DDL, its checks and its page in the UI."""

    name: str
    columns: tuple[Column, ...]
    description: str = ""
    key: tuple[str, ...] = ()
    partitioned_by: str | None = None
    clustered_by: tuple[str, ...] = ()
    # Whether partitions go after REPORT_RETENTION_DAYS. Otherwise the table must never expire.
    expires: bool = False

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def arrow(self) -> pa.Schema:
        return pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in self.columns])

    def batch(self, rows: Sequence[Row]) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist(rows, schema=self.arrow)


@dataclass(frozen=True)
class Table:
    """A lasting table or view."""

    dataset: str
    name: str
    project: str | None = None

    @classmethod
    def named(cls, dotted: str) -> "Table":
        *project, dataset, name = dotted.rsplit(".", 2)
        return cls(dataset, name, *project)

    @classmethod
    def typed(cls, text: str) -> "Table":
        """As a person names it. No backtick or backslash gets through, so it can be quoted as it is."""
        if not re.fullmatch(r"([\w.:-]+\.)?[\w-]+\.[\w -]+", dotted := text.strip().strip("`")):
            raise BadRequest(f"{text} is neither a file nor a table. Write a table as dataset.table.")
        return cls.named(dotted)

    def __str__(self) -> str:
        return ".".join(filter(None, [self.project, self.dataset, self.name]))


@dataclass(frozen=True)
class WorkTable:
    """A table that one piece of work owns. It expires after WORK_TABLE_LIFE."""

    owner: str
    name: str
    # How many rows it has. `WorkArea` sets this on each table that it returns.
    row_count: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f"{self.owner}__{self.name}"


@dataclass(frozen=True)
class Identifier:
    """A column's name from someone's table. It is quoted last, so nothing in it is read as SQL."""

    name: str


@dataclass(frozen=True)
class Condition:
    """A GoogleSQL condition that a user wrote. It goes in last, so its `@` and `{` stay as they are."""

    text: str


Named = Table | WorkTable | Identifier | Condition


@dataclass(frozen=True)
class Query:
    """A SELECT whose tables and other names are `{placeholders}`, and whose values are `@parameters`.

    `warehouse/sql.py` makes one from a template.
    """

    name: str
    text: str
    tables: Mapping[str, Named] = field(default_factory=dict)
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    # Asks an engine that runs in this process to spend time in order to save memory.
    low_memory: bool = False

    def named(self, name: str) -> "Query":
        """The same query under another name, which labels its job in BigQuery."""
        return replace(self, name=name)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self.text, self.tables, self.parameters)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Insert:
    """The rows of `query`, into `columns` of `table`, in that order."""

    table: Table
    columns: Sequence[str]
    query: Query


@dataclass(frozen=True)
class Ranges:
    """A table's partitions, by an INT64 column whose values are from 0 up to `end`."""

    column: str
    end: int
    interval: int


@dataclass(frozen=True)
class Write:
    """A change to a table that a feed owns."""

    table: Table
    # The columns to add. Besides the usual types, they may be DATE, DATETIME, TIME, BYTES or a `decimal_type`.
    added: Schema
    # If the table is to be created, its owner.
    created_for: str | None
    # One BOOL: whether everything is still as the writer saw it.
    guard: Query
    # A query here is an INSERT, UPDATE or DELETE.
    statements: Sequence[Query | Insert]
    # Columns of numbers that get a type with more digits.
    widened: Sequence[Column] = ()
    # Of a table that is to be created.
    partitions: Ranges | None = None


class WriteConflict(SystemFault):
    """Another writer came first, so no row was written."""

    def __init__(self, table: Table) -> None:
        super().__init__("warehouse", f"Another process wrote to {table} meanwhile. Run it again.", transient=True)


class TableNotVisible(SystemFault):
    """The table is absent or forbidden, and the warehouse will not say which. Never take it for empty."""


class Warehouse(Protocol):
    """Connects on first use. Every failure is a `SystemFault` of the system "warehouse"."""

    # So far, by this object. Always 0 where queries are free.
    bytes_billed: int
    # Whether queries gain by running at once. It may then be called from several threads.
    is_remote: bool
    # Whether a TIMESTAMP may be outside the years 1 to 9999.
    holds_any_year: bool
    # Whether a statement is billed for all the partitions that it may touch, so that large tables need them.
    bills_by_partition: bool

    def columns(self, table: Table) -> list[Column] | None:
        """The columns of a table or view, named in lower case, or None if it is known not to exist."""

    def create(self, table: Table, schema: Schema) -> None:
        """Creates the table, and its dataset, unless they exist. Leaves it no expiry but the schema's."""

    def add_columns(self, table: Table, columns: Sequence[Column]) -> None:
        """Adds nullable columns, and changes nothing else."""

    def create_view(self, table: Table, schema: Schema, query: Query) -> None:
        """Creates or replaces a view, unless it is already so. The parameters' present values are written into it."""

    def append(self, key: str, inserts: Sequence[Insert]) -> None:
        """Makes all the inserts or none.

        `key` names this append, so that where a reply can be lost, trying again cannot make it twice.
        """

    def write(self, write: Write) -> None:
        """Runs all the statements or none, and raises WriteConflict unless the guard holds.

        Two writes that update one table never overlap. BigQuery changes the table's columns beforehand.
        """

    def owner(self, table: Table) -> str | None:
        """The feed that an existing table was created for. The mark is on the table itself, and goes with it."""

    def decimal_type(self, digits: tuple[int, int] | None) -> str:
        """For that precision and scale. If there is none, or they are not known, the widest."""

    def refuses_name(self, column: str) -> bool:
        """Whether no column can have that name."""

    def rows(self, query: Query) -> list[Row]:
        """A report-sized result."""

    def dry_run(self, query: Query) -> int:
        """Fails as the query would, without running it. Returns the bytes it would read: 0 where they are free."""

    def require_creatable(self) -> None:
        """Fails as the creation of a first report table or work table would, and creates nothing."""

    def require_appendable(self, table: Table, column: str) -> None:
        """Fails as an append to that column of an existing table would, without making one."""

    def build(self, table: WorkTable, query: Query) -> int:
        """Replaces the work table with the query's result, whole or not at all. Returns its rows."""

    def load(self, table: WorkTable, schema: Schema, batches: Iterable[pa.RecordBatch]) -> int:
        """Replaces the work table with the batches, whole or not at all. Returns its rows."""

    def size(self, table: WorkTable | Table) -> int:
        """Its rows, without a query."""

    def read(self, table: WorkTable | Table) -> Iterator[pa.RecordBatch]:
        """A work table or a small table, without a query: in batches of at most BATCH_ROWS, in no set order."""

    def drop_work(self, owner: str, names: Iterable[str] | None = None) -> None:
        """Drops those of the owner's work tables that exist: the named ones, or all."""

    def drop_expired_work(self) -> int:
        """Drops the work tables and temporary files that have expired. Returns how many."""

    def close(self) -> None: ...
