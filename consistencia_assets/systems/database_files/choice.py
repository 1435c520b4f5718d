"""Chooses the side for a table of a database file."""

from contextlib import suppress
from pathlib import Path

from consistencia_assets.systems.database_files.duckdb_table import DuckDBTable
from consistencia_assets.systems.database_files.sqlite_table import SqliteTable
from consistencia_assets.systems.files.formats import database_format

_BY_SUFFIX = {".duckdb": "duckdb", ".ddb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite"}


def format_of_database(path: Path) -> str | None:
    """`sqlite` or `duckdb`, by the file's first bytes. None for any other file, and for one that cannot be opened."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return database_format(file.read(16))
    return None


def database_file_table(path: Path, table: str, where: str | None = None) -> DuckDBTable | SqliteTable:
    """The table as a side.

    Both databases use the suffix .db, so a file with any other suffix than their own is opened to tell. That is avoided
    where it can be, because closing a file drops every lock that the calling program has on it.
    """
    kind = _BY_SUFFIX.get(path.suffix.lower()) or format_of_database(path)
    return DuckDBTable(path, table, where) if kind == "duckdb" else SqliteTable(path, table, where)
