"""Builds the sides that both `diff` and consistencia.yaml can name.

Each kind of side is imported only if it is used, to keep a command's start fast.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import kind_of
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.connections import connection_query
from consistencia_assets.systems.side import Side, StreamedSide
from consistencia_assets.systems.warehouse_query import WarehouseQuery

if TYPE_CHECKING:
    from consistencia_assets.systems.database_files.duckdb_table import DuckDBTable
    from consistencia_assets.systems.database_files.sqlite_table import SqliteTable

CLOUD = "gs://"
_MOST_QUERY_BYTES = 10**6


def located(typed: str, folder: Path = Path()) -> Path | str:
    """A gs:// URL as it is, and any other text as a path that starts from `folder`."""
    return typed if typed.startswith(CLOUD) else folder / Path(typed).expanduser()


def file_side(place: Path | str, **options: Any) -> StreamedSide:
    """A file, a folder or a pattern. The options are the other fields of `File`."""
    from consistencia_assets.systems.files.file import File

    return File(place, **options)


def database_side(place: Path | str, table: str, where: str | None = None) -> "DuckDBTable | SqliteTable":
    """A table in a file of SQLite or DuckDB."""
    from consistencia_assets.systems.database_files.choice import database_file_table

    if isinstance(place, str):
        raise Refused(f"{place} is in Cloud Storage, and a database must be a file of this machine. Download it.")
    return database_file_table(place, table, where)


def index_side(index: str, where: str | dict[str, Any] | None = None) -> StreamedSide:
    from consistencia_assets.systems.elasticsearch.side import IndexSide

    return IndexSide(index, where)


def query_side(settings: Settings, connection: str | None, title: str, query: str, where: str | None = None) -> Side:
    """The result of a query in the connection's database, or else in the warehouse. `title` names it in messages."""
    if connection:
        return connection_query(settings, connection, title, query, where)
    return WarehouseQuery(title, query, where)


def read_query(path: Path) -> str:
    """The text of a .sql file."""
    try:
        if path.stat().st_size > _MOST_QUERY_BYTES:
            raise Refused(f"{path} is over 1 MB, which no query needs.")
        content = path.read_bytes()
        # This tells UTF-8 from UTF-16, with or without a byte-order mark, in any text that starts in ASCII.
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise Refused(f"{path} cannot be read ({kind_of(error)}). Check its path and permissions.") from None
    except UnicodeError:
        raise Refused(f"{path} is not text in UTF-8. Save it in UTF-8.") from None
