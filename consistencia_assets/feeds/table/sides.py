"""A feed's two sides in the warehouse: the rows that it has read, and the copy."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.systems.warehouse_table import IS_LIVE
from consistencia_assets.warehouse.interface import Identifier, Named, Query, WorkTable
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea

STAGED = "staged"


@dataclass(frozen=True)
class Staged(Side):
    """The work table STAGED: rows of the source, as they were when the feed read them."""

    source: Side
    columns: Sequence[Field]

    system = "warehouse"

    @property
    def label(self) -> str:
        return self.source.label

    def fields(self, systems: Systems) -> Sequence[Field]:
        return self.columns

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        places = {field.name: n for n, field in enumerate(self.columns)}
        values = ", ".join(f"staged.c{places[one.field.name]} AS c{n}" for n, one in enumerate(selection.columns))
        return Query("query", f"SELECT {values} FROM {{staged}} AS staged", {"staged": WorkTable(work.id, STAGED)})


@dataclass(frozen=True)
class LiveRows(Side):
    """The copy's live rows, in the source's types. What no load has made yet reads as empty, for a dry run."""

    copy: Copy
    columns: Sequence[CopiedColumn]
    # The copy's other columns, such as one that the source has dropped. They are listed so that the result names them.
    others: Sequence[str] = ()

    system = "warehouse"

    @property
    def label(self) -> str:
        return str(self.copy.target)

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [*(column.field for column in self.columns), *(Field(name, "other", "") for name in self.others)]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        by_name = {column.field.name: column for column in self.columns}
        names: dict[str, Named] = {"table": self.copy.target}
        values = []
        for n, one in enumerate(selection.columns):
            column = by_name[one.field.name]
            names[f"column{n}"] = Identifier(column.name)
            values.append(
                f"CAST(NULL AS {one.field.sql_type})" if column.is_new else column.read(f"stored.{{column{n}}}")
            )
        selected = ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))
        if all(column.is_new for column in self.columns):
            return Query("query", f"SELECT {selected} LIMIT 0")
        return Query("query", f"SELECT {selected} FROM {{table}} AS stored WHERE {IS_LIVE}", names)
