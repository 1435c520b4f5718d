"""A read-only session with PostgreSQL, which streams the rows of a query and describes a table."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import CONNECT_TIMEOUT, RUN_TIME_LIMIT, Settings
from consistencia_assets.systems.catalog import TableName
from consistencia_assets.systems.postgres.errors import translate_error
from consistencia_assets.systems.postgres.types import Attribute
from consistencia_assets.systems.sql.names import WrittenName, identifier, literal
from consistencia_assets.systems.sql.table import DescribedTable

if TYPE_CHECKING:
    from adbc_driver_manager import AdbcConnection

_WAIT_SECONDS = int(CONNECT_TIMEOUT.total_seconds())
# The URL's own parameters come after these, and so override them. Keep-alives end a read from a host that is gone.
_PARAMETERS = (
    f"connect_timeout={_WAIT_SECONDS}&keepalives_idle={_WAIT_SECONDS}&keepalives_interval=10&keepalives_count=3"
    "&fallback_application_name=consistencia"
)
# The groups are the login, the hosts with the database, and the parameters. A URL with a blank, a stray % or a second @
# does not match, because the driver would dial part of its password as a host, or quote it in a complaint.
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?!.*(?:\s|%00|%(?![0-9a-fA-F]{2})|password=.*@))([^/@]*@)?([^?@]*)(?:\?([^@]*))?"
)

# At this level, each statement sees its own snapshot. At a stricter one, the read would use the snapshot of the earlier
# catalog query, in which a table that has since been truncated and filled again is empty.
_USUAL_ISOLATION = "READ COMMITTED"
# The server waits while the driver finishes a batch. At the default size of 16 MB, that slows the read.
_BATCH_BYTES = 2 * 2**20
# PostgreSQL's own columns have an attnum below 0.
_COLUMNS_OF_A_TABLE = (
    "SELECT attnum, attname, atttypid, atttypmod FROM pg_catalog.pg_attribute"
    " WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped"
)


@dataclass(frozen=True)
class FoundTable:
    """A table or a view in PostgreSQL's catalog."""

    name: TableName
    oid: int
    # The number of the file that stores it, which changes when the table is truncated or rewritten.
    filenode: int


class Session(ExitStack):
    """One read-only transaction, which ends with the `with` block. It is a `SqlSession`."""

    _connection: AdbcConnection

    def __init__(self, label: str, settings: Settings) -> None:
        super().__init__()
        self._label, self._settings = label, settings

    @retry_transient
    def open(self, url: str) -> None:
        """Connects and begins the transaction. A failed try leaves nothing open."""
        # The driver's DB-API module is not used, because it loads pandas and drops the SQLSTATE of an error in a
        # stream.
        import adbc_driver_postgresql
        from adbc_driver_manager import AdbcConnection

        with self._translating_errors(connecting_to=url), ExitStack() as stack:
            database = stack.enter_context(adbc_driver_postgresql.connect(url))
            self._connection = stack.enter_context(AdbcConnection(database))
            self.begin(self._label)
            self.push(stack.pop_all())

    def begin(self, label: str, isolation: str = _USUAL_ISOLATION) -> None:
        """Begins a transaction, in which `label` says what is being read."""
        self._label = label
        limits = {"statement_seconds": int(RUN_TIME_LIMIT.total_seconds()), "lock_seconds": _WAIT_SECONDS}
        self._execute(f"BEGIN ISOLATION LEVEL {isolation} READ ONLY", catalog_query("settings.sql", **limits))

    def end(self) -> None:
        """Ends the transaction, which releases its locks, and leaves the connection open."""
        self._execute("ROLLBACK")

    def _execute(self, *statements: str) -> None:
        from adbc_driver_manager import AdbcStatement

        for sql in statements:
            with self._translating_errors(), AdbcStatement(self._connection) as statement:
                statement.set_sql_query(sql)
                statement.execute_update()

    def batches(self, query: str, *, pauses: bool = False) -> Generator[pa.RecordBatch, None, None]:
        """Streams every row of the query, or raises after the last row that arrived. `pauses` is as in `SqlSession`.

        A thread waits for the server's next batch, so that the caller can work meanwhile and can be interrupted.
        """
        from adbc_driver_manager import AdbcStatement, Error
        from adbc_driver_manager._reader import AdbcRecordBatchReader

        def stream() -> Generator[pa.RecordBatch, None, None]:
            statement.set_sql_query(query)
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            handle, _ = statement.execute_query()
            with closing(AdbcRecordBatchReader._import_from_c(handle.address)) as reader:
                yield from reader

        with (
            self._translating_errors(),
            AdbcStatement(self._connection) as statement,
            closing(stream()) as remaining,
            ThreadPoolExecutor(1) as thread,
        ):
            next_batch = thread.submit(next, remaining, None)
            try:
                if pauses:
                    yield pa.record_batch({})
                while (batch := next_batch.result()) is not None:
                    next_batch = thread.submit(next, remaining, None)
                    yield batch
            finally:
                if not next_batch.done():
                    with suppress(Error):
                        self._connection.cancel()

    def find(self, table: str) -> FoundTable:
        """The table that a user means by `schema.table`, or by the name of a table on the search path."""
        written = WrittenName.parse(table, self._label)
        candidates = {
            TableName(row["schema"], row["name"]): row
            for row in self.rows(catalog_query("relations.sql", length=len(written.name)))
            # A name without a schema can only mean a table on the search path.
            if written.schema or row["is_visible"]
        }
        if (name := written.choose_among(list(candidates), self._label)) is None:
            raise SystemFault("postgresql", f"The table {self._label} does not exist. Write it as schema.table.")
        return FoundTable(name, candidates[name]["oid"], candidates[name]["relfilenode"])

    def attributes(self, table: FoundTable) -> list[Attribute]:
        """The table's columns, in order."""
        columns = _COLUMNS_OF_A_TABLE.format(oid=table.oid)
        return [Attribute(**row) for row in self.rows(catalog_query("attributes.sql", columns=columns, oid=table.oid))]

    def describe_subquery(self, subquery: str) -> list[Attribute]:
        """The columns of a subquery, taken from one row of NULLs. A type's length or precision is not known."""
        nulls = f"(SELECT) AS one_row LEFT JOIN (SELECT * FROM {subquery} LIMIT 0) AS result ON TRUE"
        listed = self.rows(
            f"SELECT json_object_keys(to_json(nulls.*)) AS name FROM (SELECT result.* FROM {nulls}) AS nulls"
        )
        names = [row["name"] for row in listed]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise Refused(f"{self._label} gives two columns the name {repeated[0]}. Rename one with AS.")
        values = ", ".join(
            f"({n}, {literal(name)}, pg_typeof(result.{identifier(name)})::oid, -1)" for n, name in enumerate(names)
        )
        columns = f"SELECT typed.* FROM {nulls} CROSS JOIN LATERAL (VALUES {values}) AS typed"
        return [Attribute(**row) for row in self.rows(catalog_query("attributes.sql", columns=columns, oid=0))]

    def describe(self, table: str) -> DescribedTable[Attribute]:
        """The quoted name, the columns and the storage id of the table that `find` finds."""
        found = self.find(table)
        quoted = f"{identifier(found.name.schema)}.{identifier(found.name.name)}"
        return DescribedTable(quoted, self.attributes(found), storage=f"{found.oid} {found.filenode}")

    def database_id(self) -> str:
        """The database's oid and, if the role may ask for it, the cluster's system identifier.

        Feeds store this text to recognize their source, so its form must not change.
        """
        [database] = self.rows(catalog_query("database.sql"))
        cluster = "SELECT system_identifier FROM pg_catalog.pg_control_system()"
        return repr((database["oid"], self.rows(cluster) if database["may_ask_for_the_cluster"] else None))

    def rows(self, query: str) -> list[dict[str, Any]]:
        """The result of a query that is small enough to hold in memory."""
        return [row for batch in self.batches(query) for row in batch.to_pylist()]

    @contextmanager
    def _translating_errors(self, *, connecting_to: str | None = None) -> Iterator[None]:
        """Raises the driver's errors as ours. `connecting_to` is the URL while the connection is being made."""
        from adbc_driver_manager import Error

        try:
            yield
        except (Error, OSError, pa.ArrowException) as error:
            raise translate_error(error, self._label, self._settings, connecting_to) from None


def connect(url: str, label: str, settings: Settings) -> Session:
    """Opens a session with the database at the URL. `label` says in error messages what is being read."""
    try:
        import adbc_driver_postgresql  # noqa: F401
    except ImportError:
        raise Refused(f"{label} needs PostgreSQL's driver. Run: pip install 'consistencia[postgres]'") from None
    if not (parts := _URL.fullmatch(url)):
        raise Refused(f"In the URL of {label}, percent-encode any space, @, / or % in the user and the password.")
    login, place, parameters = parts.groups("")
    session = Session(label, settings)
    session.open(f"postgresql://{login}{place}?{_PARAMETERS}&{parameters}".removesuffix("&"))
    return session


def catalog_query(file: str, **values: object) -> str:
    """The query in a .sql file of this folder, with the values in place of its `{names}`. Quote any text first."""
    return _text_of(file).format(**values)


@cache
def _text_of(file: str) -> str:
    """The text of a file of this folder, without its lines of comment."""
    return re.sub(r"(?m)^--.*\n", "", files(__package__).joinpath(file).read_text(encoding="utf-8"))
