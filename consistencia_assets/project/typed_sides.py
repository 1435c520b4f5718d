"""The side that a person means by one word on the command line of `diff`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems import places
from consistencia_assets.systems.connections import connection_table
from consistencia_assets.systems.side import Side
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table

_WORKBOOKS, _DATABASES = (".xlsx", ".xlsm", ".xls"), (".sqlite", ".sqlite3", ".db", ".duckdb", ".ddb")
_FILE_SUFFIXES = (
    *_WORKBOOKS,
    *_DATABASES,
    ".csv",
    ".tsv",
    ".txt",
    ".parquet",
    ".pq",
    ".gz",
    ".json",
    ".jsonl",
    ".ndjson",
)


def side_named(
    typed: str, settings: Callable[[], Settings], key: tuple[str, ...], where: str | None, **file_format: Any
) -> Side:
    """The side for a file, a table, a query, an index, or a YAML file that declares one. See docs/reference/diff.md.

    `settings` is called only if the side needs them. `key` has the side's own names for the columns of the key.
    `where` limits its rows.
    """
    if "://" in typed and not typed.startswith(places.CLOUD):
        raise BadRequest("Put the URL in a setting, such as SHOP_URL, and name the table as SHOP_URL:public.orders.")
    path, part = local_path(typed)
    prefixed = None if path.exists() else re.fullmatch(r"([A-Za-z_]\w*):(?!//)(.+)", typed)
    if prefixed and prefixed[1] == "index":
        return places.index_side(prefixed[2], where)
    connection, rest = (prefixed[1], prefixed[2]) if prefixed else (None, typed)
    if rest.lower().endswith(".sql") and not typed.startswith(places.CLOUD):
        return places.query_side(settings(), connection, rest, places.read_query(Path(rest).expanduser()), where)
    if connection:
        return connection_table(settings(), connection, rest, where)
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return _declared_side(path, settings(), key, where)
    if names_a_warehouse_table(typed):
        return WarehouseTable(Table.typed(typed), where)
    place = places.located(typed.removesuffix(f"#{part}") if part else typed)
    if part and path.suffix.lower() not in _WORKBOOKS:
        return places.database_side(place, part, where)
    return places.file_side(place, sheet=part, where=where, **file_format)


def names_a_warehouse_table(typed: str) -> bool:
    """Whether the text is nothing else. A file that does not exist is still one, if the text looks like a path."""
    path, part = local_path(typed)
    has_a_prefix = re.match(r"[A-Za-z_]\w*:", typed)
    looks_like_a_path = part or re.search(r"[/*?\[]", typed) or path.suffix.lower() in (*_FILE_SUFFIXES, ".sql")
    return not (path.exists() or has_a_prefix or looks_like_a_path)


def local_path(typed: str) -> tuple[Path, str | None]:
    """The text as a path, and the sheet or the table that it names after a `#`, or None if it names neither."""
    whole = Path(typed).expanduser()
    if not whole.exists():
        # The file's own path, and the sheet's name, may each have a # too.
        for sign in re.finditer("#(?=.)", typed):
            path = Path(typed[: sign.start()]).expanduser()
            if path.suffix.lower() in (*_WORKBOOKS, *_DATABASES) or path.is_file():
                return path, typed[sign.end() :]
    return whole, None


def _declared_side(path: Path, settings: Settings, key: tuple[str, ...], where: str | None) -> Side:
    # These are imported only now, because Pydantic takes a tenth of a second to build the declaration's models.
    from consistencia_assets.project.sides import side_of
    from consistencia_assets.project.yaml_file import read_side

    spec = read_side(path)
    if spec.latest_by:
        raise BadRequest(f"{path} has `latest_by`, which is only for a comparison in consistencia.yaml.")
    if where and (spec.where or spec.path):
        raise BadRequest(f"--where cannot apply to {path}, which is an API or has a `where` of its own.")
    return side_of(spec.model_copy(update={"where": where or spec.where}), settings, path.parent, str(path), key)
