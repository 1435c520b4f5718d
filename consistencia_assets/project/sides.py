"""The model of a side in consistencia.yaml, and how a side is built from it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.options import parse_separator
from consistencia_assets.core.placeholders import placeholders_in
from consistencia_assets.core.settings import Settings
from consistencia_assets.project.api import ApiSpec
from consistencia_assets.project.values import Names, as_tuple, checked_connection, checked_place
from consistencia_assets.systems import places
from consistencia_assets.systems.connections import connection_table
from consistencia_assets.systems.side import Side
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table


def checked_file(place: str | None) -> str | None:
    """A file may be at a gs:// URL, which holds no secret."""
    return place if place and place.startswith(places.CLOUD) else checked_place(place)


class SideSpec(ApiSpec):
    """The source or the target of a comparison: exactly one table, query, index, API or set of files."""

    table: Annotated[str | None, AfterValidator(checked_place)] = None
    """dataset.table in the warehouse or, with `connection` or `file`, a table there."""
    connection: Annotated[str | None, AfterValidator(checked_connection)] = None
    """The name of a setting that holds the URL of a database or an API, such as SHOP_URL.

    It is never the URL itself.
    """
    index: Annotated[str | None, AfterValidator(checked_place)] = None
    """Names or patterns of indices at ELK_HOST, separated by commas."""
    file: Annotated[str | None, AfterValidator(checked_file)] = None
    """A file, a folder or a pattern of files, starting from the folder of the YAML file, or at a gs:// URL."""
    query: str | None = None
    """One SELECT, or the path of a .sql file that has one. It runs in the warehouse, or at `connection`."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    decimal_mark: Literal["point", "comma"] | None = None
    """How to read a number such as 1.234, in a file that does not show what it means."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2026, in a file that does not show what it means."""
    separator: str | None = None
    """The character between the cells of a CSV, or `tab`. The usual ones are found without it."""
    where: str | dict[str, Any] | None = None
    """Limits the rows.

    It is in a connection's or SQLite's own language, a query for an index, and otherwise GoogleSQL.
    """
    latest_by: Names = Field([])
    """For a log of events: of each key's rows, only the one with the greatest values in these columns counts."""
    asset: str | None = None
    """The side's asset key in Dagster's lineage, as names joined by /."""

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, typed: str | None) -> str | None:
        return None if typed is None else parse_separator(typed)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        # A table of a database file has both `file` and `table`.
        kinds = (self.table or self.file, self.index, self.query, self.path)
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("should have exactly one of `table`, `index`, `file`, `query` and `path`")
        if self.connection and (self.file or self.index):
            raise ValueError("has `connection`, which goes only with `table`, `query` or `path`")
        if self.path and not self.connection:
            raise ValueError("has `path` without `connection`, the name of the setting that holds the API's URL")
        if self.path and self.where:
            raise ValueError("has `where`, which an API cannot apply. Put the API's own filter in the query of `path`")
        has_cells = self.file and not self.table
        for option in ("sheet", "decimal_mark", "date_order", "separator"):
            if getattr(self, option) and not has_cells:
                raise ValueError(f"has `{option}` without `file`, or for a database")
        if isinstance(self.where, dict) and not self.index:
            raise ValueError("should have a condition as text for `where`. Put it in quotes")
        return self


def side_of(spec: SideSpec, settings: Settings, folder: Path, title: str, key: tuple[str, ...]) -> Side:
    """The declared side. Paths start from `folder`.

    `title` names a query that has no file. `key` has the side's own names for the columns of the comparison's key.
    """
    where = spec.where if isinstance(spec.where, str) else None
    if spec.index:
        return places.index_side(spec.index, spec.where)
    if spec.file and spec.table:
        return places.database_side(places.located(spec.file, folder), spec.table, where)
    if spec.file:
        formats = {name: getattr(spec, name) for name in ("sheet", "decimal_mark", "date_order", "separator")}
        return places.file_side(places.located(spec.file, folder), where=where, **formats)
    if spec.query is not None:
        if re.fullmatch(r"(?i)(?!(select|with)\s)[^\n]*\.sql", name := spec.query.strip()):
            title, query = name, places.read_query(folder / Path(name).expanduser())
        else:
            query = spec.query
        return places.query_side(settings, spec.connection, title, query, where)
    if spec.path:
        named = {name.casefold() for name in key}
        if unknown := [name for name in placeholders_in(spec.look_up or "") if name.casefold() not in named]:
            raise Refused(f"In {title}, `look_up` has {{{unknown[0]}}}, which is not a column of the key.")
        if not (key or spec.id):
            raise Refused(f"{title} has no `key`, so its API needs `id`: the columns that tell its rows apart.")
        return spec.api_side(str(spec.connection), (*key, *as_tuple(spec.latest_by)))
    if spec.connection:
        return connection_table(settings, spec.connection, str(spec.table), where)
    return WarehouseTable(Table.typed(str(spec.table)), where)
