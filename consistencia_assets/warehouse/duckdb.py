"""DuckDB, the embedded warehouse.

All permanent tables are in one database file, where each dataset is a schema. Work tables are Parquet files in the
state directory. So they never bloat the database file, and a query that reads only work tables needs no lock on it.
"""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from consistencia_assets.core.errors import BAD_VALUE, Refused, SystemFault
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import Settings
from consistencia_assets.warehouse.dialect import parse_condition, to_duckdb, transpile, with_literals
from consistencia_assets.warehouse.files import (
    ROW_GROUP_BYTES,
    drop_expired,
    own_folder,
    work_folder,
    write_parquet,
)
from consistencia_assets.warehouse.interface import (
    BATCH_ROWS,
    Column,
    Condition,
    Expression,
    Identifier,
    Insert,
    Named,
    Query,
    Row,
    Schema,
    Subquery,
    Table,
    WorkTable,
    Write,
    WriteConflict,
)
from consistencia_assets.warehouse.self_check import require_faithful_translation

# DuckDB spills to disk past its limit, which keeps a run's memory flat however large the window is.
# The limit is shared out among the threads, so they are capped with it.
_LIMITS = f"SET memory_limit = '1GB'; SET threads = {min(4, pa.cpu_count())}"
_LOW_MEMORY_LIMITS = f"SET memory_limit = '400MB'; SET threads = {min(2, pa.cpu_count())}"
# Work tables hold mostly random keys, which do not compress. Only RFCs repeat enough to gain from a dictionary.
_PARQUET_OPTIONS = (
    "FORMAT parquet, DICTIONARY_SIZE_LIMIT 4000, WRITE_BLOOM_FILTER false, COMPRESSION uncompressed,"
    f" ROW_GROUP_SIZE_BYTES {ROW_GROUP_BYTES}"
)
# The name under which the file is attached. Its own name would be ambiguous if a dataset had that name too.
_ATTACHED = '"the file"'
# How long to wait for another of our processes to release the database file.
_WAIT_FOR_OWN_PROCESSES = timedelta(minutes=20)
# A feed's table has a comment that is this text followed by the feed's name.
_OWNED_BY = "consistencia_feed: "

# What a cursor does not share with the connection that it comes from. It sees none of that one's temporary tables.
_CALLERS_SESSION = """
    SELECT txid_current(), current_database(), current_setting('search_path'), EXISTS (
        SELECT 1 FROM information_schema.tables GROUP BY lower(table_name)
        HAVING bool_or(table_catalog = 'temp') AND bool_or(table_catalog != 'temp')
    )
"""

# From GoogleSQL's types to DuckDB's, and then from patterns of DuckDB's types back. Other types keep their names.
_DUCKDB_TYPES = {
    "STRING": "VARCHAR",
    "INT64": "BIGINT",
    "FLOAT64": "DOUBLE",
    "BOOL": "BOOLEAN",
    "TIMESTAMP": "TIMESTAMPTZ",
    "DATETIME": "TIMESTAMP",
    "BYTES": "BLOB",
}
_GOOGLESQL_TYPES = {
    r"VARCHAR|UUID": "STRING",
    r"U?(BIGINT|INTEGER|HUGEINT)": "INT64",
    r"DOUBLE|FLOAT": "FLOAT64",
    r"DECIMAL\(\d+,\d+\)": "NUMERIC",
    r"BOOLEAN": "BOOL",
    r"BLOB": "BYTES",
    r"TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
    r"TIMESTAMP(_MS|_NS|_S)?": "DATETIME",
}


class DuckDBWarehouse:
    """The `Warehouse` on DuckDB. The protocol in interface.py documents each public method.

    `scratch` is a folder for working files. If it is given, work tables go there and not to the state directory, and
    translated queries are not cached in files.
    """

    bytes_billed = 0
    is_remote = False
    holds_any_year = True
    bills_by_partition = False
    dialect = "duckdb"

    def __init__(self, settings: Settings, scratch: Path | None = None) -> None:
        self._home = settings.consistencia_home
        self._file = settings.duckdb_path or self._home / "warehouse.duckdb"
        self._must_exist = settings.duckdb_path is not None
        self._work = scratch or work_folder(settings)
        self._translations_directory = None if scratch else self._home
        # The limits hold for the whole engine, so they are set again only after a query has lowered them.
        self._has_usual_limits = False

    def columns(self, table: Table) -> list[Column] | None:
        if not (self._must_exist or self._file.exists()):
            return None
        with self._connect(attach="READ_ONLY") as connection:
            try:
                found = connection.execute(f"DESCRIBE {_name(table)}").fetchall()
            except duckdb.CatalogException:
                return None
            except duckdb.IOException as error:
                # If a table named like raw.json does not exist, DuckDB looks for a file of that name.
                if "No files found" in str(error):
                    return None
                raise
        return _described_columns(found)

    def tables(self, dataset: str, project: str | None = None) -> list[Table]:
        if not (self._must_exist or self._file.exists()):
            return []
        listed = (
            "SELECT table_name FROM information_schema.tables"
            f" WHERE table_catalog = current_database() AND lower(table_schema) = lower({_literal(dataset)})"
        )
        with self._connect(attach="READ_ONLY") as connection:
            return [Table(dataset, name) for [name] in connection.execute(listed).fetchall()]

    def is_view(self, table: Table) -> bool:
        with self._connect(attach="READ_ONLY") as connection:
            return bool(connection.execute(f"FROM duckdb_views() WHERE {_is_table('view_name', table)}").fetchall())

    def primary_key(self, table: Table) -> list[str]:
        listed = f"SELECT constraint_column_names FROM duckdb_constraints() WHERE {_is_table('table_name', table)}"
        with self._connect(attach="READ_ONLY") as connection:
            [names] = connection.execute(f"{listed} AND constraint_type = 'PRIMARY KEY'").fetchone() or [[]]
        return list(names)

    def columns_of_query(self, query: Subquery) -> list[Column]:
        described = Query("columns", "SELECT * FROM {result}", {"result": query})
        with self._connect_for(described) as connection:
            return _described_columns(connection.execute(f"DESCRIBE {self._sql(described)}").fetchall())

    def create(self, table: Table, schema: Schema) -> None:
        if self.columns(table):
            return
        columns = ", ".join(
            f"{_definition(column)} USING COMPRESSION uncompressed" if column.is_incompressible else _definition(column)
            for column in schema.columns
        )
        with self._transaction() as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {_quoted(table.dataset)}")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {_name(table)} ({columns})")

    def add_columns(self, table: Table, columns: Sequence[Column]) -> None:
        with self._transaction() as connection:
            for column in columns:
                connection.execute(f"ALTER TABLE {_name(table)} ADD IF NOT EXISTS {_definition(column)}")

    def create_view(self, table: Table, schema: Schema, query: Query) -> None:
        # The fingerprint in the comment shows whether the view is up to date, which spares a write.
        comment = f"{schema.description} ({query.fingerprint})"
        if self._comment("duckdb_views", "view_name", table) == comment:
            return
        with self._transaction() as connection:
            sql = self.text_of(query)
            connection.execute(f"CREATE OR REPLACE VIEW {_name(table)} AS {sql}")
            connection.execute(f"COMMENT ON VIEW {_name(table)} IS {_literal(comment)}")

    def text_of(self, query: Query) -> str:
        return with_literals(self._sql(query), query.parameters, "duckdb")

    def append(self, key: str, inserts: Sequence[Insert]) -> None:
        with self._transaction() as connection:
            for insert in inserts:
                self._execute(connection, insert)

    def write(self, write: Write) -> None:
        name, columns = _name(write.table), list(map(_definition, write.added.columns))
        with self._transaction() as connection:
            # The guard is a query that says whether everything is still as the writer saw it.
            if self._execute(connection, write.guard).fetchall() != [(True,)]:
                raise WriteConflict(write.table)
            if write.created_for:
                connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
                connection.execute(f"COMMENT ON TABLE {name} IS {_literal(_OWNED_BY + write.created_for)}")
            else:
                for column in columns:
                    connection.execute(f"ALTER TABLE {name} ADD {column}")
            for wider in write.widened:
                connection.execute(f"ALTER TABLE {name} ALTER {_quoted(wider.name)} TYPE {wider.type}")
            for statement in write.statements:
                self._execute(connection, statement)

    def owner(self, table: Table) -> str | None:
        found = re.search(rf"{_OWNED_BY}(\w+)", self._comment("duckdb_tables", "table_name", table))
        return found[1] if found else None

    def decimal_type(self, digits: tuple[int, int] | None) -> str:
        # `digits` is the precision and the scale, and DuckDB's greatest precision is 38. The fallback has twenty
        # decimals, because PostgreSQL gives that many to a quotient such as 1/3.
        precision, scale = digits if digits and digits[1] <= digits[0] <= 38 else (38, 20)
        return f"DECIMAL({precision},{scale})"

    def refuses_name(self, column: str) -> bool:
        return False

    def rows(self, query: Query) -> list[Row]:
        with self._connect_for(query) as connection:
            return list(connection.sql(self._sql(query), params=query.parameters).to_arrow_table().to_pylist())

    def stream(self, query: Query) -> Iterator[pa.RecordBatch]:
        """Streams a query's result. The `Warehouse` protocol lacks this, as it is for a file that is only a side."""
        with self._connect_for(query) as connection:
            yield from connection.sql(self._sql(query), params=query.parameters).to_arrow_reader(BATCH_ROWS)

    def dry_run(self, query: Query) -> int:
        with self._connect_for(query) as connection:
            connection.execute(f"EXPLAIN {self._sql(query)}", query.parameters)
        return 0

    def require_creatable(self) -> None:
        self._require_named_file()
        # DuckDB keeps its write-ahead log beside the file.
        for path in (self._file, self._file.parent, self._work):
            if path.exists() and not os.access(path, os.W_OK):
                raise SystemFault("warehouse", f"{path} may not be written. Check DUCKDB_PATH and CONSISTENCIA_HOME.")

    def require_appendable(self, table: Table, column: str) -> None:
        if not os.access(self._file, os.W_OK):
            raise SystemFault("warehouse", f"{self._file} may not be written. Check DUCKDB_PATH.")

    def build(self, table: WorkTable, query: Query) -> int:
        with self._replacing(table) as draft, self._connect_for(query) as connection:
            copy = f"COPY ({self._sql(query)}) TO {_literal(draft)} ({_PARQUET_OPTIONS})"
            return int(connection.execute(copy, query.parameters).fetchall()[0][0])

    def load(self, table: WorkTable, schema: Schema, batches: Iterable[pa.RecordBatch]) -> int:
        with self._replacing(table) as draft:
            return write_parquet(draft, schema, batches, compression="none")

    def size(self, table: WorkTable | Table) -> int:
        if isinstance(table, Table):
            with self._connect(attach="READ_ONLY") as connection:
                return int(connection.execute(f"SELECT count(*) FROM {_name(table)}").fetchall()[0][0])
        with _as_faults():
            return int(pq.read_metadata(self._existing(table)).num_rows)

    def read(self, table: WorkTable | Table) -> Iterator[pa.RecordBatch]:
        if isinstance(table, Table):
            with self._connect(attach="READ_ONLY") as connection:
                contents = connection.sql(f"FROM {_name(table)}").to_arrow_table()
            yield from contents.to_batches(BATCH_ROWS)
            return
        with _as_faults(), pq.ParquetFile(self._existing(table)) as file:
            yield from file.iter_batches(BATCH_ROWS)

    def drop_work(self, owner: str, names: Iterable[str] | None = None) -> None:
        if names is None:
            shutil.rmtree(own_folder(self._work, owner), ignore_errors=True)
        for name in names or ():
            self._path(WorkTable(owner, name)).unlink(missing_ok=True)

    def drop_expired_work(self) -> int:
        return drop_expired(self._work)

    def close(self) -> None:
        # The engine is there only if it has been used. Reading the property would start it.
        if "_engine" in vars(self):
            self._engine.close()

    def _path(self, table: WorkTable) -> Path:
        return own_folder(self._work, table.owner) / f"{table.name}.parquet"

    def _existing(self, table: WorkTable) -> Path:
        """The work table's file. Raises if it has expired or was never made."""
        if not self._path(table).exists():
            raise SystemFault("warehouse", f"The work table {table} is gone. Run the whole layer again.")
        return self._path(table)

    @contextmanager
    def _replacing(self, table: WorkTable) -> Iterator[Path]:
        """Yields a path to write to, which becomes the work table only if the block ends without an error."""
        path = self._path(table)
        draft = path.with_suffix(".draft")
        with _as_faults():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _comment(self, catalog: str, name: str, table: Table) -> str:
        """The comment on a table or view, or "".

        `catalog` is DuckDB's function that lists tables or views, and `name` is the column that has their names.
        """
        comments = f"SELECT comment FROM {catalog}() WHERE {_is_table(name, table)}"
        with self._connect(attach="READ_ONLY") as connection:
            [comment] = connection.execute(comments).fetchone() or [None]
        return comment or ""

    def _execute(self, connection: duckdb.DuckDBPyConnection, statement: Query | Insert) -> duckdb.DuckDBPyConnection:
        if isinstance(statement, Query):
            return connection.execute(self._sql(statement), statement.parameters)
        into = f"INSERT INTO {_name(statement.table)} ({', '.join(map(_quoted, statement.columns))})"
        return connection.execute(f"{into} {self._sql(statement.query)}", statement.query.parameters)

    def _sql(self, query: Query) -> str:
        """The query in DuckDB's dialect, with each placeholder replaced by the table, name or condition it means."""

        def text_of(named: Named) -> str:
            match named:
                case Table():
                    return _name(named)
                case WorkTable():
                    return f"read_parquet({_literal(self._existing(named))}, hive_partitioning = false)"
                case Identifier():
                    return _quoted(named.name)
                case Condition():
                    return f"({to_duckdb(parse_condition(named.text))})"
                case Expression():
                    translated = transpile(named.text, self._translations_directory)
                    return translated.replace('"{column}"', _quoted(named.column))
                case Subquery():
                    return f"(\n{named.text}\n)"

        sql = transpile(query.text, self._translations_directory)
        return re.sub(r'"\{(\w+)\}"', lambda match: text_of(query.tables[match[1]]), sql)

    @contextmanager
    def _connect_for(self, query: Query) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection for the query. It takes the database file only if the query reads a permanent table."""
        # A user's query may need no table, as when it reads a file of its own. There may then be no database file.
        readers = Table | Subquery if self._must_exist or self._file.exists() else Table
        reads_file = any(isinstance(table, readers) for table in query.tables.values())
        with self._connect(attach="READ_ONLY" if reads_file else None) as connection:
            if query.low_memory:
                self._has_usual_limits = False
                connection.execute(_LOW_MEMORY_LIMITS)
            yield connection

    @contextmanager
    def _transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._connect(attach="READ_WRITE") as connection:
            connection.begin()
            yield connection
            connection.commit()

    @contextmanager
    def _connect(self, *, attach: str | None) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection with the database file attached in the mode `attach`, or without the file if that is None.

        The file is attached only for the block, because DuckDB lets no process open a file that another has open.
        """
        with _as_faults(), ExitStack() as stack:
            if attach:
                stack.enter_context(file_lock(self._home, "duckdb", wait=_WAIT_FOR_OWN_PROCESSES))
                self._attach(attach)
                stack.callback(self._engine.execute, f"DETACH {_ATTACHED}")
            connection = stack.enter_context(self._engine.cursor())
            if not self._has_usual_limits:
                connection.execute(_LIMITS)
                self._has_usual_limits = True
            connection.execute("SET enable_progress_bar = false")
            yield connection.execute(f"USE {_ATTACHED}") if attach else connection

    @retry_transient
    def _attach(self, mode: str) -> None:
        """Attaches the file. It retries, since a program that ignores our lock, such as DuckDB's shell, may hold it."""
        self._require_named_file()
        with _as_faults():
            self._engine.execute(f"ATTACH {_literal(self._file)} AS {_ATTACHED} ({mode})")

    def _require_named_file(self) -> None:
        """Raises if DUCKDB_PATH is set and that file does not exist. DuckDB would create one at a mistyped path."""
        if self._must_exist and not self._file.is_file():
            raise SystemFault("warehouse", f"There is no file {self._file}. Check DUCKDB_PATH.")

    @cached_property
    def _engine(self) -> duckdb.DuckDBPyConnection:
        """The in-memory database that runs every query, and to which the file is attached when it is needed."""
        engine = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "preserve_insertion_order": False,
                # Otherwise a table that does not exist yet is taken for a Python variable of the same name.
                "python_enable_replacements": False,
                "temp_directory": str(own_folder(self._work, f"spill-{uuid.uuid4()}")),
            }
        )
        # GoogleSQL computes in UTC; DuckDB would in the process's zone.
        engine.execute("SET GLOBAL TimeZone = 'UTC'")
        require_faithful_translation(engine, self._translations_directory)
        return engine


class BorrowedDuckDB(DuckDBWarehouse):
    """A database that the calling program holds open, which is only read, through a cursor of that connection.

    DuckDB lets a file be opened only once. The cursor is a session of its own, so the caller's settings do not change.
    """

    def __init__(self, settings: Settings, scratch: Path, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(settings, scratch)
        self._borrowed, self._must_exist = connection, True

    @contextmanager
    def _connect(self, *, attach: str | None) -> Iterator[duckdb.DuckDBPyConnection]:
        with _as_faults():
            # Outside a transaction, each statement has an id of its own.
            first, second = (self._borrowed.execute(_CALLERS_SESSION).fetchall() for _ in range(2))
            if first == second:
                raise Refused("The connection is in a transaction, whose changes would not be seen. Commit it first.")
            [(_, database, search_path, is_shadowed)] = first
            if is_shadowed:
                raise Refused("A temporary table or view of the connection has the name of a stored one. Rename it.")
            with self._borrowed.cursor() as cursor:
                cursor.execute(f"USE {_quoted(database)}; SET SESSION TimeZone = 'UTC'")
                yield cursor.execute(f"SET search_path = {_literal(search_path)}") if search_path else cursor


@contextmanager
def _as_faults() -> Iterator[None]:
    """Raises a SystemFault in place of any error of DuckDB, Arrow or the disk in the block."""
    try:
        yield
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        cause = str(error).splitlines()[0]
        is_locked = "Could not set lock" in cause
        code = "another program holds its file" if is_locked else kind_of(error)
        message = f"DuckDB failed: {foreign(cause, code)}"
        if "file handle conflict" in cause:
            message += " This program holds the file open, so give that connection to `diff`, or close it."
        is_a_value = isinstance(error, duckdb.DataError | duckdb.InvalidInputException)
        remedy = BAD_VALUE if is_a_value else None
        raise SystemFault("warehouse", message, transient=is_locked, remedy=remedy) from error


def _described_columns(described: Iterable[Sequence[Any]]) -> list[Column]:
    """The columns in the rows that DESCRIBE gives."""
    return [
        Column(name.lower(), _googlesql_type(kind), "", nullable == "NO", default is not None, name, kind)
        for name, kind, nullable, _key, default, _extra in described
    ]


def _googlesql_type(duckdb_type: str) -> str:
    matches = (name for pattern, name in _GOOGLESQL_TYPES.items() if re.fullmatch(pattern, duckdb_type))
    return next(matches, duckdb_type)


def _is_table(name_column: str, table: Table) -> str:
    """The condition that picks the table's rows from one of DuckDB's catalog functions."""
    return (
        f"database_name = current_database() AND lower(schema_name) = lower({_literal(table.dataset)})"
        f" AND lower({name_column}) = lower({_literal(table.name)})"
    )


def _definition(column: Column) -> str:
    return f"{_quoted(column.name)} {_DUCKDB_TYPES.get(column.type, column.type)}"


def _name(table: Table) -> str:
    return f"{_quoted(table.dataset)}.{_quoted(table.name)}"


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _literal(text: Path | str) -> str:
    return "'" + str(text).replace("'", "''") + "'"
