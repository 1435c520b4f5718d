"""The `Warehouse` protocol, and the records that pass through it. Queries and types are always GoogleSQL's."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any, Protocol

import pyarrow as pa

from consistencia_assets.core.errors import BadRequest, SystemFault

Row = dict[str, Any]
# The value of a query's parameter.
# A sequence is an ARRAY<STRING>. A datetime is a TIMESTAMP, or a DATETIME if it has no zone.
# None cannot be a parameter, because it has no type.
Parameter = str | int | bool | date | Sequence[str]

WORK_TABLE_LIFE = timedelta(days=1)
BATCH_ROWS = 50_000

_ARROW_TYPES = {
    "STRING": pa.string(),
    "INT64": pa.int64(),
    "FLOAT64": pa.float64(),
    "BOOL": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
    "DATE": pa.date32(),
}


@dataclass(frozen=True)
class Column:
    """A column that we declare in a Schema, or one that a warehouse found in an existing table."""

    name: str
    type: str
    description: str = ""
    # For a declared column, this means that our rows never have NULL in it, though it is created as nullable.
    # For a column that was found, it means that the table refuses NULL.
    required: bool = False
    has_default: bool = False
    # For a column that was found, its name in its own case, and its type in the warehouse's own words.
    native_name: str = field(default="", compare=False)
    native_type: str = field(default="", compare=False)
    # For a declared column of text, that its values seldom repeat. DuckDB then saves the time of compressing them.
    is_incompressible: bool = field(default=False, compare=False, repr=False)


@dataclass(frozen=True)
class Schema:
    """A table as declared once, for its DDL, its checks and its page in the UI."""

    name: str
    columns: tuple[Column, ...]
    description: str = ""
    # The columns that identify a row. The warehouse does not enforce this.
    key: tuple[str, ...] = ()
    partitioned_by: str | None = None
    clustered_by: tuple[str, ...] = ()
    # Whether its partitions are deleted after REPORT_RETENTION_DAYS. Otherwise the table must never expire.
    expires: bool = False

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def arrow(self) -> pa.Schema:
        return pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in self.columns])

    def batch(self, rows: Sequence[Row]) -> pa.RecordBatch:
        """The rows as an Arrow batch with these columns. A column that a row lacks is NULL."""
        return pa.RecordBatch.from_pylist(rows, schema=self.arrow)


@dataclass(frozen=True)
class Table:
    """A permanent table or view. If `project` is None, it is in the project that the settings name."""

    dataset: str
    name: str
    project: str | None = None

    @classmethod
    def named(cls, dotted: str) -> "Table":
        """The table `dataset.table` or `project.dataset.table`, from text that is known to be valid."""
        *project, dataset, name = dotted.rsplit(".", 2)
        return cls(dataset, name, *project)

    @classmethod
    def typed(cls, text: str) -> "Table":
        """Parses the name of a table that a user wrote. One with a backtick or a backslash is refused.

        So no name needs escaping. The pattern is an optional project, a dataset and a table, with dots between them.
        """
        if not re.fullmatch(r"([\w.:-]+\.)?[\w-]+\.[\w -]+", dotted := text.strip().strip("`")):
            raise BadRequest(f"{text} is neither a file nor a table. Write a table as dataset.table.")
        return cls.named(dotted)

    def __str__(self) -> str:
        return ".".join(filter(None, [self.project, self.dataset, self.name]))


@dataclass(frozen=True)
class WorkTable:
    """A temporary table of the `WorkArea` whose id is `owner`. It expires after WORK_TABLE_LIFE."""

    owner: str
    name: str
    # How many rows it has. `WorkArea` sets this on each table that it returns.
    row_count: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f"{self.owner}__{self.name}"


@dataclass(frozen=True)
class Identifier:
    """The name of a column of a user's table. It is quoted and put into a query last, so it is never read as SQL."""

    name: str


@dataclass(frozen=True)
class Condition:
    """A GoogleSQL condition that a user wrote. It is put into a query last, so an `@` or `{` in it stays as it is."""

    text: str


@dataclass(frozen=True)
class Subquery:
    """A query that a user wrote in the warehouse's own dialect. It is put into a query last, and is not translated."""

    text: str


@dataclass(frozen=True)
class Expression:
    """A GoogleSQL expression of ours for one column. It is translated by itself, and put into a query last.

    Translating a query for DuckDB takes longer than running it on a small table. With their columns' expressions kept
    apart, all tables that have the same number of columns need only one translation of each query.
    """

    text: str
    # The name of the user's column for which `{column}` stands in the text, if it has that.
    column: str = ""


# Anything that a `{placeholder}` in a query's text can represent.
Named = Table | WorkTable | Identifier | Condition | Subquery | Expression


@dataclass(frozen=True)
class Query:
    """A SELECT whose tables and other names are `{placeholders}`, and whose values are `@parameters`.

    `warehouse/sql.py` makes one from a template.
    """

    # It labels the query's job in BigQuery.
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
        """A short hash that changes whenever the text, a table or a parameter does."""
        return hashlib.sha256(repr((self.text, self.tables, self.parameters)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Insert:
    """A statement that adds the rows of `query` to `table`. The query's columns fill `columns`, in that order."""

    table: Table
    columns: Sequence[str]
    query: Query


@dataclass(frozen=True)
class Ranges:
    """Partitions by an INT64 column whose values are from 0 up to `end`. Each partition has `interval` values."""

    column: str
    end: int
    interval: int


@dataclass(frozen=True)
class Write:
    """A change to a table that a feed owns."""

    table: Table
    # The columns to add. Besides the usual types, they may be DATE, DATETIME, TIME, BYTES or a `decimal_type`.
    added: Schema
    # The name of the feed, if the table is to be created for it. None means that the table exists.
    created_for: str | None
    # A query that gives one BOOL: whether everything is still as the writer saw it. If not, no row is changed.
    guard: Query
    # A query here is an INSERT, UPDATE or DELETE.
    statements: Sequence[Query | Insert]
    # Columns of numbers that get a type with more digits.
    widened: Sequence[Column] = ()
    # How the table is partitioned, if it is to be created.
    partitions: Ranges | None = None


class WriteConflict(SystemFault):
    """Another writer came first, so no row was written."""

    def __init__(self, table: Table) -> None:
        super().__init__("warehouse", f"Another process wrote to {table} meanwhile. Run it again.", transient=True)


class TableNotVisible(SystemFault):
    """The table is absent or forbidden, and the warehouse will not say which. Never take it for empty."""


class Warehouse(Protocol):
    """Where queries run and tables are kept. It connects on first use, and raises every failure as a `SystemFault`."""

    # What this object's queries have been billed so far. It stays 0 where queries are free.
    bytes_billed: int
    # Whether queries gain by running at the same time. If so, the object may be called from several threads.
    is_remote: bool
    # Whether a TIMESTAMP may be outside the years 1 to 9999.
    holds_any_year: bool
    # Whether a statement is billed for all the partitions that it may touch, so that large tables need them.
    bills_by_partition: bool
    # sqlglot's name for the SQL in which a `Subquery` is written.
    dialect: str

    def columns(self, table: Table) -> list[Column] | None:
        """The columns of a table or view, named in lower case, or None if it is known not to exist."""

    def tables(self, dataset: str, project: str | None = None) -> list[Table]:
        """The tables and views of the dataset. There are none if it does not exist."""

    def is_view(self, table: Table) -> bool:
        """Whether an existing table is a view."""

    def primary_key(self, table: Table) -> list[str]:
        """The columns of an existing table's primary key, if it has one. BigQuery does not enforce it."""

    def columns_of_query(self, query: Subquery) -> list[Column]:
        """The columns that a user's query gives. This reads none of its rows."""

    def create(self, table: Table, schema: Schema) -> None:
        """Creates the table, and its dataset, unless they exist.

        It removes any expiry that the table has inherited from its dataset, and that the schema does not ask for.
        """

    def add_columns(self, table: Table, columns: Sequence[Column]) -> None:
        """Adds nullable columns, and changes nothing else."""

    def create_view(self, table: Table, schema: Schema, query: Query) -> None:
        """Creates or replaces a view, unless it is up to date. The parameters' values are written into its text."""

    def text_of(self, query: Query) -> str:
        """The query as a person would type it for this warehouse, with the parameters' values written into it."""

    def append(self, key: str, inserts: Sequence[Insert]) -> None:
        """Makes all the inserts or none.

        `key` names this append, so that where a reply can be lost, trying again cannot make it twice.
        """

    def write(self, write: Write) -> None:
        """Runs all the statements or none, and raises WriteConflict unless the guard holds.

        Two writes that update one table never overlap. On BigQuery, the table is created or its columns are changed
        before the transaction, so that part stays even if the statements fail.
        """

    def owner(self, table: Table) -> str | None:
        """The feed that an existing table was created for, or None. The name is kept in the table's own metadata."""

    def decimal_type(self, digits: tuple[int, int] | None) -> str:
        """The decimal type that holds `digits`, which is a precision and a scale.

        If no type does, or if `digits` is None, the result is the widest type.
        """

    def refuses_name(self, column: str) -> bool:
        """Whether no column can have that name."""

    def rows(self, query: Query) -> list[Row]:
        """Runs the query and returns all its rows, so the result must be small enough to hold in memory."""

    def dry_run(self, query: Query) -> int:
        """Fails as the query would, without running it. Returns the bytes it would read: 0 where they are free."""

    def require_creatable(self) -> None:
        """Fails as the creation of a first report table or work table would, and creates nothing."""

    def require_appendable(self, table: Table, column: str) -> None:
        """Fails as an append to that column of an existing table would, without making one."""

    def build(self, table: WorkTable, query: Query) -> int:
        """Replaces the work table with the query's result, completely or not at all. Returns its row count."""

    def load(self, table: WorkTable, schema: Schema, batches: Iterable[pa.RecordBatch]) -> int:
        """Replaces the work table with the batches, completely or not at all. Returns its row count."""

    def size(self, table: WorkTable | Table) -> int:
        """The number of rows in the table. On BigQuery this runs no query."""

    def read(self, table: WorkTable | Table) -> Iterator[pa.RecordBatch]:
        """Streams a work table or a small table, without a query, in batches of up to BATCH_ROWS and in any order."""

    def drop_work(self, owner: str, names: Iterable[str] | None = None) -> None:
        """Drops those of the owner's work tables that exist: the named ones, or all."""

    def drop_expired_work(self) -> int:
        """Drops the work tables and temporary files that have expired. Returns how many."""

    def close(self) -> None: ...
