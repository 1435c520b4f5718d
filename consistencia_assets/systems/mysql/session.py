"""A read-only session with MySQL or MariaDB, which streams the rows of a query and describes a table.

The driver, asyncmy, parses rows five times as fast as PyMySQL, and comes in wheels that need no client library. It is
asynchronous, so each session runs it in a thread of its own, where it reads the next batch while the caller works.
"""

import re
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import anyio
import pyarrow as pa
from anyio.from_thread import start_blocking_portal

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import CONNECT_TIMEOUT, RUN_TIME_LIMIT, Settings
from consistencia_assets.systems.catalog import TableName
from consistencia_assets.systems.mysql.errors import translate_error
from consistencia_assets.systems.mysql.lookup import text_literal
from consistencia_assets.systems.mysql.types import MySqlColumn, identifier
from consistencia_assets.systems.mysql.url import Url, parse_url
from consistencia_assets.systems.sql import names
from consistencia_assets.systems.sql.names import WrittenName
from consistencia_assets.systems.sql.table import DescribedTable
from consistencia_assets.warehouse.interface import BATCH_ROWS

_WAIT_SECONDS, _RUN_SECONDS = int(CONNECT_TIMEOUT.total_seconds()), int(RUN_TIME_LIMIT.total_seconds())
# A server's own defaults could give TIMESTAMPs in another zone, pad each CHAR, cut every result at some number of rows,
# or hang up on a client that pauses for a minute.
_BEGIN = f"""
    SET NAMES utf8mb4;
    SET time_zone = '+00:00', sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', ''), sql_auto_is_null = 0,
        sql_select_limit = 18446744073709551615, lock_wait_timeout = {_WAIT_SECONDS},
        net_write_timeout = {_RUN_SECONDS};
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    START TRANSACTION WITH CONSISTENT SNAPSHOT
"""
_COLUMNS = """
    SELECT column_name, data_type, column_type, numeric_precision, numeric_scale, datetime_precision,
        character_set_name, collation_name, column_key, extra
    FROM information_schema.columns WHERE {is_table} ORDER BY ordinal_position
"""
# The server only warns when it has cut a GROUP_CONCAT, put NULL for a value over max_allowed_packet, or stopped early.
_WARNINGS_OF_LOSS = {"1260", "1301", "1931"}
# Rows are turned into columns about this many bytes at a time, which still fit in the processor's cache.
_CHUNK_BYTES = 100_000
_BATCH_BYTES = 16 * 2**20
# A part of a name in double quotes, or in backticks.
_IN_QUOTES = re.compile(r'"(?:[^"]|"")+"|`((?:[^`]|``)+)`')


class Session(ExitStack):
    """One read-only transaction with one snapshot, which ends with the `with` block. It is a `SqlSession`."""

    _connection: Any

    def __init__(self, url: Url, label: str, settings: Settings) -> None:
        super().__init__()
        self._url, self._label, self._settings = url, label, settings
        self._portal = self.enter_context(start_blocking_portal())

    @retry_transient
    def open(self) -> None:
        """Connects and begins the transaction."""
        with self._translating_errors(is_connecting=True):
            self._portal.call(self._connect)

    async def _connect(self) -> None:
        import asyncmy

        url = self._url
        self._connection = asyncmy.Connection(
            host=url.host,
            port=url.port,
            unix_socket=url.unix_socket,
            user=url.user,
            password=url.password,
            database=url.database,
            ssl=url.tls,
            # Without TLS, MySQL 8 takes a password only if it is encrypted with the server's own public key.
            allow_public_key_retrieval=url.tls is None,
            connect_timeout=_WAIT_SECONDS,
            program_name="consistencia",
            # Every value stays as the bytes that the server sent, for Arrow to parse a column at a time.
            conv={},
            use_unicode=False,
            autocommit=None,
        )
        self.callback(self._portal.call, self._connection.close)
        # The driver's own time-out does not cover a server that accepts the connection and then says nothing.
        with anyio.fail_after(_WAIT_SECONDS):
            await self._connection.connect()
            for statement in _BEGIN.split(";"):
                await self._connection.query(statement)

    def batches(self, query: str, *, pauses: bool = False) -> Generator[pa.RecordBatch, None, None]:
        """Streams every row of the query with each value as bytes, or raises after the last row that arrived.

        `pauses` is as in `SqlSession`.
        """
        comment = f"/* {uuid.uuid4().hex} */"
        with self._translating_errors():
            pending = started = self._portal.start_task_soon(self._execute, f"{comment} {query}")
            try:
                if pauses:
                    yield pa.record_batch({})
                cursor = pending.result()
                pending = self._portal.start_task_soon(_next_batch, cursor)
                while (batch := pending.result()) is not None:
                    pending = self._portal.start_task_soon(_next_batch, cursor)
                    yield batch
            finally:
                is_still_running = not started.done()
                pending.cancel()
                if is_still_running:
                    self._stop_the_query(comment)
        if lost := [code for _, code, _ in self.rows("SHOW WARNINGS") if code in _WARNINGS_OF_LOSS]:
            raise SystemFault(
                "mysql",
                f"MySQL cut a value of {self._label}, or stopped before its last row (warning {int(lost[0]):d})."
                " Raise group_concat_max_len or max_allowed_packet.",
            )

    def _stop_the_query(self, comment: str) -> None:
        """Stops the query that starts with the comment. The server would go on until it had a first row to send.

        Our connection's id would not do. A load balancer may lead to another server, where that id is someone else's.
        """
        running = f"SELECT id FROM information_schema.processlist WHERE info LIKE '{comment}%'"
        with suppress(SystemFault), Session(self._url, self._label, self._settings) as other:
            other.open()
            for [connection_id] in other.rows(running):
                other.rows(f"KILL {int(connection_id):d}")

    async def _execute(self, query: str) -> Any:
        """Starts the query, and returns the cursor that streams its rows."""
        from asyncmy.cursors import SSCursor

        # The driver always allows several statements in one text. The server prepares only a single one.
        if ";" in query:
            await (await self._connection.prepare(query)).close()
        cursor = self._connection.cursor(SSCursor)
        await cursor.execute(query)
        return cursor

    def rows(self, query: str) -> list[list[Any]]:
        """The result of one of our own small queries, with each value as text or None."""
        with self._translating_errors():
            rows = self._portal.call(self._portal.call(self._execute, query).fetchall)
        return [[None if value is None else value.decode(errors="replace") for value in row] for row in rows]

    def find(self, table: str) -> TableName:
        """The table that a user means by `database.table`, or by the name of a table in the URL's database."""
        written = WrittenName.parse(_IN_QUOTES.sub(_in_double_quotes, table), self._label)
        if not (schema := written.schema or self._url.database):
            raise Refused(f"{self._label} names no database, and nor does its URL. Write it as database.table.")
        # information_schema may compare names letter for letter, so the choice among them is made here.
        query = "SELECT table_schema, table_name FROM information_schema.tables WHERE CHAR_LENGTH(table_name) ="
        tables = [TableName(*row) for row in self.rows(f"{query} {len(written.name)}")]
        if (name := WrittenName(schema, written.name).choose_among(tables, self._label)) is None:
            raise SystemFault("mysql", f"The table {self._label} does not exist, or the user has no right to it.")
        return name

    def columns(self, table: TableName) -> list[MySqlColumn]:
        """The table's columns, in order."""
        # information_schema hides the columns that the user may not read. This fails if there is such a column.
        self.rows(f"SELECT * FROM {_quoted(table)} LIMIT 0")
        rows = self.rows(_COLUMNS.format(is_table=is_table(table)))
        has_one_key_column = sum(key == "PRI" for *_, key, _ in rows) == 1
        return [
            MySqlColumn(
                *(name, data_type, declared, int(precision or 0), int(scale or 0), int(fraction or 0)),
                charset=charset,
                collation=collation,
                is_primary_key=has_one_key_column and key == "PRI",
                is_auto_increment="auto_increment" in (extra or ""),
            )
            for name, data_type, declared, precision, scale, fraction, charset, collation, key, extra in rows
        ]

    def describe(self, table: str) -> DescribedTable[MySqlColumn]:
        """The quoted name and the columns of the table that `find` finds, and the time at which it was created."""
        found = self.find(table)
        created = self.rows(f"SELECT create_time FROM information_schema.tables WHERE {is_table(found)}")
        return DescribedTable(_quoted(found), self.columns(found), storage=repr(created))

    def describe_subquery(self, subquery: str) -> Sequence[MySqlColumn]:
        with self._translating_errors():
            cursor = self._portal.call(self._execute, f"SELECT * FROM {subquery} LIMIT 0")
            # The cursor's public description does not say whether a column is unsigned, or holds bytes.
            described = cursor._result.fields
            self._portal.call(cursor.fetchall)
        return list(map(MySqlColumn.of_result, described))

    def database_id(self) -> str:
        """MySQL's id for the server, or else MariaDB's. Feeds store this text, so its form must not change."""
        return repr(self.rows("SHOW VARIABLES WHERE variable_name IN ('server_uuid', 'server_id')"))

    @contextmanager
    def _translating_errors(self, *, is_connecting: bool = False) -> Iterator[None]:
        from asyncmy import MySQLError

        try:
            yield
        except (MySQLError, OSError) as error:
            raise translate_error(error, self._label, self._settings, is_connecting=is_connecting) from None


async def _next_batch(cursor: Any) -> pa.RecordBatch | None:
    """The cursor's next rows, with the columns c0, c1 and so on, or None after the last."""
    chunks: list[pa.RecordBatch] = []
    rows = size = 0
    wanted = 10
    while rows < BATCH_ROWS and size < _BATCH_BYTES and (fetched := await cursor.fetchmany(wanted)):
        columns = [pa.array(values, pa.binary()) for values in zip(*fetched, strict=True)]
        chunks.append(pa.record_batch(columns, names=[f"c{n}" for n in range(len(columns))]))
        rows, size = rows + len(fetched), size + chunks[-1].get_total_buffer_size()
        wanted = max(10, _CHUNK_BYTES * rows // size)
    return pa.concat_batches(chunks) if chunks else None


def is_table(table: TableName) -> str:
    """The condition that picks the table's rows in a view of information_schema."""
    return f"table_schema = {text_literal(table.schema)} AND table_name = {text_literal(table.name)}"


def _in_double_quotes(part: re.Match[str]) -> str:
    return part[0] if part[1] is None else names.identifier(part[1].replace("``", "`"))


def _quoted(table: TableName) -> str:
    return f"{identifier(table.schema)}.{identifier(table.name)}"


@contextmanager
def connect(url: str, label: str, settings: Settings) -> Iterator[Session]:
    """A session with the database at the URL. `label` says in error messages what is being read."""
    try:
        import asyncmy  # noqa: F401
    except ImportError:
        raise Refused(f"{label} needs MySQL's driver. Run: pip install 'consistencia[mysql]'") from None
    with Session(parse_url(url, label), label, settings) as session:
        session.open()
        yield session
