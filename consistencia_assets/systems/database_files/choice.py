"""Chooses the side for a table of a database file."""

from contextlib import suppress
from pathlib import Path

from consistencia_assets.systems.database_files.duckdb_table import DuckDBTable
from consistencia_assets.systems.database_files.sqlite_table import SqliteTable
from consistencia_assets.systems.files.formats import database_format
from consistencia_assets.systems.side import StreamedSide


def format_of_database(path: Path) -> str | None:
    """`sqlite` or `duckdb`, by the file's first bytes. None for any other file, and for one that cannot be opened."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return database_format(file.read(16))
    return None


def database_file_table(path: Path, table: str, where: str | None = None) -> StreamedSide:
    """The table as a side.

    Both databases use the suffix .db, so the suffix decides only while the file is not there.
    """
    by_suffix = "duckdb" if path.suffix.lower() in (".duckdb", ".ddb") else "sqlite"
    return (DuckDBTable if (format_of_database(path) or by_suffix) == "duckdb" else SqliteTable)(path, table, where)
