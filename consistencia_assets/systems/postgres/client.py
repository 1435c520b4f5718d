"""A read-only session with PostgreSQL, and what its catalog says of a table."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa

from consistencia_assets.core.errors import BAD_VALUE, Refused, SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.redaction import redact
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import CONNECT_TIMEOUT, RUN_TIME_LIMIT, Settings

if TYPE_CHECKING:
    from adbc_driver_manager import AdbcConnection

_WAIT = int(CONNECT_TIMEOUT.total_seconds())
# The URL's own parameters come after these, and so override them. Keep-alives end a read from a host that is gone.
_PARAMETERS = (
    f"connect_timeout={_WAIT}&keepalives_idle={_WAIT}&keepalives_interval=10&keepalives_count=3"
    "&fallback_application_name=consistencia"
)
# Otherwise part of the password would be dialled as a host, or quoted in the driver's complaint.
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?!.*(?:\s|%00|%(?![0-9a-fA-F]{2})|password=.*@))([^/@]*@)?([^?@]*)(?:\?([^@]*))?"
)

# A statement sees one snapshot. At a stricter level that would be the catalog query's, in which a table that is
# truncated and filled again meanwhile is empty.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY"
# For this transaction alone, as a pooler needs. Without row_security, a query that a policy would filter fails.
_SETTINGS = f"""
SELECT set_config(name, value, TRUE)
FROM (
    VALUES ('row_security', 'off'), ('client_encoding', 'UTF8'), ('standard_conforming_strings', 'on'),
        ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('extra_float_digits', '3'),
        ('IntervalStyle', 'postgres'), ('bytea_output', 'hex'),
        ('statement_timeout', '{int(RUN_TIME_LIMIT.total_seconds())}s'), ('lock_timeout', '{_WAIT}s')
) AS wanted (name, value)
WHERE name NOT LIKE '%timeout' OR current_setting(name) = '0'
"""
_RELATIONS = """
SELECT c.oid::int8, relfilenode::int8, nspname::text AS schema, relname::text AS name,
    pg_table_is_visible(c.oid) AS is_visible, current_setting('server_encoding') = 'UTF8' AS is_unicode
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND char_length(relname) = {length}
"""
_ATTRIBUTES = """
WITH RECURSIVE typed AS (
    SELECT attnum, attname, format_type(atttypid, atttypmod) AS declared, atttypid AS type_id, atttypmod AS modifier
    FROM pg_catalog.pg_attribute
    WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, declared, typbasetype, GREATEST(modifier, typtypmod)
    FROM typed JOIN pg_catalog.pg_type AS t ON t.oid = type_id
    WHERE typtype = 'd'
)
SELECT
    attname::text AS name,
    declared AS declared_type,
    CASE
        WHEN typtype = 'e' THEN 'anyenum'
        WHEN typcategory = 'A' THEN 'anyarray'
        WHEN typtype = 'b' THEN typname::text
        ELSE ''
    END AS base_type,
    format_type(type_id, -1) AS base_sql,
    format_type(type_id, modifier) AS sized_type,
    modifier,
    EXISTS (
        SELECT FROM pg_catalog.pg_index JOIN pg_catalog.pg_class AS c ON c.oid = indrelid
        WHERE indrelid = {oid} AND indisprimary AND indisvalid AND indnkeyatts = 1 AND indkey[0] = attnum
            AND NOT relhassubclass
    ) AS is_primary_key,
    ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = type_id) AS labels
FROM typed JOIN pg_catalog.pg_type AS t ON t.oid = type_id
WHERE typtype != 'd'
ORDER BY attnum
"""
_DATABASE = """
SELECT oid::int8, has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE') AS may_ask_for_the_cluster
FROM pg_catalog.pg_database WHERE datname = current_database()
"""
# The server waits while the driver finishes a batch, and at the default of 16 MB that shows.
_BATCH_BYTES = 2 * 2**20
_PART = r'\s*("(?:[^"]|"")+"|[^."]+?)\s*'

# A lost connection, a conflict with recovery, too few resources, a lock, a time-out or a shutdown.
_TRANSIENT_STATES = ("08", "40", "53", "55P03", "57")
# A read-only transaction at READ COMMITTED fails to serialize only on a standby.
_STANDBY_CONFLICT = "40001"
# A failure to connect has no SQLSTATE.
_LASTING_AT_CONNECT = re.compile(
    r"password|authentication|does not exist|pg_hba|permission denied|not permitted|invalid|URI|certificate|support SSL"
)
# Alerts and Dagster get these words in place of the server's: by how its SQLSTATE starts, or by what a failure to
# connect mentions.
_STATES = {
    "08": "the connection was lost",
    "22": "a cast or a function fails on a value",
    _STANDBY_CONFLICT: "a standby server canceled the read to apply changes from its primary",
    "42501": "the role lacks a privilege",
    "42": "the query is not valid, or names something that does not exist",
    "55P03": "a lock was not granted in time",
    "57": "the query was canceled, or the server is shutting down",
}
_AT_CONNECT = {
    "URI|invalid": "the URL has a parameter that is not valid",
    "password|authentication|pg_hba": "the server refused the user or the password",
    "does not exist": "the database or the role does not exist",
    "certificate|SSL": "TLS failed",
    "refused|timeout|translate host|resolve host": "the server cannot be reached",
}


@dataclass(frozen=True)
class Attribute:
    """A column."""

    name: str
    declared_type: str
    # Beneath any domain, as pg_type names it. `anyenum` and `anyarray` stand for all such types.
    base_type: str
    # That type in a cast, without a length.
    base_sql: str
    # And with it, such as numeric(12,2).
    sized_type: str
    # Its length or precision, or -1.
    modifier: int
    # By itself, and of a table that has no children.
    is_primary_key: bool
    # Of an enum.
    labels: list[str]


@dataclass(frozen=True)
class Relation:
    sql: str
    attributes: list[Attribute]
    # Whether its database can be sent any character.
    is_unicode: bool
    # Changes when the table is made again, truncated or rewritten.
    storage: str
    oid: int


class Session(ExitStack):
    """One read-only transaction, which ends with the block."""

    _connection: AdbcConnection

    def __init__(self, label: str, settings: Settings) -> None:
        super().__init__()
        self._label, self._settings = label, settings

    @retry_transient
    def open(self, url: str) -> None:
        # Not the driver's DB-API module, which loads pandas and drops the SQLSTATE of an error in a stream.
        import adbc_driver_postgresql
        from adbc_driver_manager import AdbcConnection, AdbcStatement

        with self._as_faults(dialled=url), ExitStack() as stack:
            database = stack.enter_context(adbc_driver_postgresql.connect(url))
            self._connection = stack.enter_context(AdbcConnection(database))
            for sql in (_BEGIN, _SETTINGS):
                with AdbcStatement(self._connection) as statement:
                    statement.set_sql_query(sql)
                    statement.execute_update()
            self.push(stack.pop_all())

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        """Streams every row, or raises after the last that came.

        A thread waits for the server, so that the caller works meanwhile and can be interrupted.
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
            self._as_faults(),
            AdbcStatement(self._connection) as statement,
            closing(stream()) as rest,
            ThreadPoolExecutor(1) as thread,
        ):
            coming = thread.submit(next, rest, None)
            try:
                while (batch := coming.result()) is not None:
                    coming = thread.submit(next, rest, None)
                    yield batch
            finally:
                if not coming.done():
                    with suppress(Error):
                        self._connection.cancel()

    def describe(self, table: str) -> Relation:
        """`schema.table`, or a table on the search path. Names match in any case, unless one is spelt just so."""
        if not (parts := re.fullmatch(rf"(?:{_PART}\.)?{_PART}", unicodedata.normalize("NFC", table))):
            raise Refused(f'{self._label} is not the name of a table. Write it as schema.table, or "a.b"."c.d".')
        schema, name = (part and part.removeprefix('"').removesuffix('"').replace('""', '"') for part in parts.groups())
        # Folded here, since the server folds only ASCII in names.
        found = [
            row
            for row in self.rows(_RELATIONS.format(length=len(name)))
            if row["name"].lower() == name.lower()
            and (row["schema"].lower() == schema.lower() if schema else row["is_visible"])
        ]
        found = [row for row in found if row["name"] == name and schema in (None, row["schema"])] or found
        if not found:
            raise SystemFault("postgresql", f"The table {self._label} does not exist. Write it as schema.table.")
        if len(found) > 1:
            names = " or ".join(sorted(f"{row['schema']}.{row['name']}" for row in found))
            raise Refused(f"{self._label} could be {names}.")
        [row] = found
        attributes = [Attribute(**column) for column in self.rows(_ATTRIBUTES.format(oid=row["oid"]))]
        sql = f"{identifier(row['schema'])}.{identifier(row['name'])}"
        return Relation(sql, attributes, row["is_unicode"], f"{row['oid']} {row['relfilenode']}", row["oid"])

    def database(self) -> str:
        """Tells this database from another that is reached at the same address, as through a tunnel."""
        [database] = self.rows(_DATABASE)
        cluster = "SELECT system_identifier FROM pg_catalog.pg_control_system()"
        return repr((database["oid"], self.rows(cluster) if database["may_ask_for_the_cluster"] else None))

    def rows(self, query: str) -> list[dict[str, Any]]:
        return [row for batch in self.batches(query) for row in batch.to_pylist()]

    @contextmanager
    def _as_faults(self, *, dialled: str | None = None) -> Iterator[None]:
        """`dialled` is the URL, while connecting."""
        from adbc_driver_manager import Error

        try:
            yield
        except (Error, OSError, pa.ArrowException) as error:
            # The rest quotes the query, with its keys.
            first = self._settings.redact(str(error)).strip().splitlines()[0]
            cause = " ".join(re.sub(r"^.*(ERROR|FATAL):|^\w+: \[libpq\]|(Query was|SQLSTATE):.*", "", first).split())
            state, fix = error_code(getattr(error, "sqlstate", None), "[0-9A-Z]{5}"), ""
            is_lasting = _LASTING_AT_CONNECT.search(cause) if dialled else state
            is_transient = state.startswith(_TRANSIENT_STATES) or not is_lasting
            ours = _in_our_words(error, cause if dialled else "", state)
            if "row-level security" in cause:
                fix = " It would hide rows, so connect as the table's owner or as a role with BYPASSRLS."
            elif state == _STANDBY_CONFLICT:
                fix = " On the standby, set hot_standby_feedback = on, or raise max_standby_streaming_delay."
            elif tail := _after_the_password(dialled or ""):
                cause, fix = redact(cause, passwords=tail), " If the password has an &, write it as %26."
            what = "Cannot connect to PostgreSQL for" if dialled else "PostgreSQL failed to read"
            message = f"{what} {self._label}: {foreign(cause[:500].rstrip('.'), ours)}.{fix}"
            remedy = BAD_VALUE if state.startswith("22") else None
            raise SystemFault("postgresql", message, transient=is_transient, remedy=remedy) from None


def _in_our_words(error: Exception, said_at_connect: str, state: str) -> str:
    for pattern in _AT_CONNECT:
        if re.search(pattern, said_at_connect):
            return _AT_CONNECT[pattern]
    for start in _STATES:
        if state.startswith(start):
            return f"{_STATES[start]} (SQLSTATE {state})"
    return f"SQLSTATE {state}" if state else kind_of(error)


def _after_the_password(url: str) -> list[str]:
    """The driver takes what follows an unescaped & in a password for parameters, and quotes them when it complains."""
    found = re.search(r"password=[^&]*&(.*)", url)
    return [unquote(part) for part in re.split("[&=]", found[1]) if part] if found else []


def connect(url: str, label: str, settings: Settings) -> Session:
    """`label` says in messages what is being read."""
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


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def array(texts: Iterable[str]) -> str:
    """A literal. With bound parameters, the driver would hold the whole result in memory."""
    return literal("{" + ",".join('"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in texts) + "}")
