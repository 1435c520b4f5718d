"""A table or a view in a SQLite file, as one side of a comparison or as the source of a feed.

SQLite lets a column hold values of any type, whatever it is declared as. So the values decide each column's kind.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.settings import CONNECT_TIMEOUT
from consistencia_assets.systems.catalog import TableName
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.database_files.sqlite_statements import SqliteStatements
from consistencia_assets.systems.files.finding import LocalFile
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.side import Field, Selection, StreamedSide, unmendable
from consistencia_assets.systems.spool import Spool
from consistencia_assets.systems.sql.names import WrittenName, identifier
from consistencia_assets.systems.sql.statements import Statements
from consistencia_assets.systems.untyped_rows import UntypedRows

_ROWS_IN_A_BLOCK = 2_000
# A text, a comment or a quoted name. Its group is set only for a name in double quotes.
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^\]]*]|--.*|/\*(?s:.*?)\*/|"((?:[^"]|"")*)\"""")
# SQLite's own rule for the declared types whose numbers it always stores as floats.
_ALWAYS_FLOAT = re.compile(r"(?i)(?!.*(INT|CHAR|CLOB|TEXT|BLOB)).*(REAL|FLOA|DOUB)")


class _Read(NamedTuple):
    """The table's rows and columns, as they were in one version of the file."""

    version: str
    rows: UntypedRows
    fields: Sequence[Field]


@dataclass(frozen=True)
class SqliteTable(StreamedSide):
    """It is read whole, with one statement and so from one snapshot, and again only if the file has changed."""

    path: Path
    table: str
    # A condition in SQLite's own SQL.
    where: str | None = None

    system = "file"
    icon = "sqlite"
    label_separator = "[/#]"

    @property
    def label(self) -> str:
        return f"{self.path}#{self.table}"

    def fields(self, systems: Systems) -> Sequence[Field]:
        return self._read(systems).fields

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        yield from self._read(systems).rows.batches(selection)

    def _read(self, systems: Systems) -> _Read:
        # What was committed since the last checkpoint is only in the write-ahead log, beside the file.
        log = Path(f"{self.path.resolve()}-wal")
        version = LocalFile(self.path).version + (LocalFile(log).version if log.exists() and log.stat().st_size else "")
        kept: _Read | None = systems.kept_by_sides.get(self)
        if kept and kept.version == version:
            return kept
        with self._opened() as database:
            kept = systems.kept_by_sides[self] = _Read(version, *self._select(systems, database))
        return kept

    def primary_key(self, systems: Systems) -> Sequence[str]:
        with self._opened() as database:
            listed = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk"
            return [name for [name] in database.execute(listed, [self._find(database).name])]

    def statements(self, systems: Systems) -> Statements:
        with self._opened() as database:
            name = self._find(database).name
            if database.execute("SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ?", [name]).fetchall():
                raise unmendable(self, "is a view")
        return SqliteStatements(identifier(name))

    def tables_beside(self, systems: Systems) -> list[TableName]:
        """The tables and views of the file, except SQLite's own."""
        with self._opened() as database:
            return [table for table in _tables(database) if not table.name.startswith("sqlite_")]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        LocalFile(self.path)  # This says why the file cannot be read, if it cannot.
        try:
            address = f"{self.path.resolve().as_uri()}?mode=ro"
            with closing(sqlite3.connect(address, uri=True, timeout=CONNECT_TIMEOUT.total_seconds())) as database:
                yield database
        except sqlite3.Error as error:
            code = error_code(getattr(error, "sqlite_errorname", None), r"SQLITE_\w+") or kind_of(error)
            is_busy = code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
            raise Unreadable(self.label, f"SQLite failed: {foreign(error, code)}.", transient=is_busy) from None

    def _find(self, database: sqlite3.Connection) -> TableName:
        tables = _tables(database)
        if not (found := WrittenName.parse(self.table, self.label).choose_among(tables, self.label)):
            others = ", ".join(table.name for table in tables[:20]) or "none"
            raise Unreadable(str(self.path), f"it has no table {self.table}.{foreign(f' It has {others}.', '')}")
        return found

    def _select(self, systems: Systems, database: sqlite3.Connection) -> tuple[UntypedRows, list[Field]]:
        """Reads every row that `where` keeps."""
        found = self._find(database)
        declared = dict(database.execute("SELECT name, type FROM pragma_table_xinfo(?)", [found.name]))
        # The user's condition gets lines of its own, because it may end in a comment.
        condition = f"(\n{_with_backticks(self.where).rstrip().removesuffix(';')}\n)" if self.where else "TRUE"
        cursor = database.execute(f"SELECT * FROM {identifier(found.name)} WHERE {condition}")
        names, rows = [column[0] for column in cursor.description], UntypedRows(self.system, self.label, Spool())
        # A first block with no row names the columns, even if the table is empty.
        blocks = [rows.store_columns(dict.fromkeys(names, ()), 0)]
        while fetched := cursor.fetchmany(_ROWS_IN_A_BLOCK):
            blocks.append(rows.store_columns(dict(zip(names, zip(*fetched, strict=True), strict=True)), len(fetched)))
            systems.progress(f"Checking {self.label}", (len(blocks) - 1) * _ROWS_IN_A_BLOCK, None)
        rows = rows.with_blocks(blocks)
        return rows, [_as_declared(field, declared.get(field.name) or "") for field in rows.fields]


def _tables(database: sqlite3.Connection) -> list[TableName]:
    listed = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    return [TableName("main", name) for [name] in listed]


def _with_backticks(condition: str) -> str:
    """The condition with its names in backticks. In double quotes, SQLite would take a misspelt name for a text."""

    def requoted(quoted: re.Match[str]) -> str:
        return quoted[0] if quoted[1] is None else "`" + quoted[1].replace('""', '"').replace("`", "``") + "`"

    return _QUOTED.sub(requoted, condition)


def _as_declared(field: Field, declared_type: str) -> Field:
    """The column with what its declared type adds to what its values show."""
    # In a NUMERIC column, the next value may be stored as an integer, which a copy's FLOAT64 might not hold.
    may_gain_integers = field.kind == "float" and not _ALWAYS_FLOAT.match(declared_type)
    return replace(
        field,
        type_name=declared_type or "untyped",
        may_be_omitted=False,
        may_be_boolean=field.kind == "integer",
        inferred_kind="decimal" if may_gain_integers else field.inferred_kind,
    )
