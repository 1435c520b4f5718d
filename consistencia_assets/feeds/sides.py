"""A feed's two sides in the warehouse: the rows that it has read, and the copy."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Identifier, Named
from consistencia_assets.feeds.columns import CopiedColumn
from consistencia_assets.feeds.copy import Copy
from consistencia_assets.sides.side import Field, Selection, Side
from consistencia_assets.sides.warehouse import IS_LIVE
from consistencia_assets.store.work import Sql, WorkArea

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

    def read(self, work: WorkArea, name: str, selection: Selection) -> Sql:
        places = {field.name: n for n, field in enumerate(self.columns)}
        values = ", ".join(f"staged.c{places[one.field.name]} AS c{n}" for n, one in enumerate(selection.columns))
        return Sql(f"(SELECT {values} FROM {{staged}} AS staged)", {"staged": work.table(STAGED)})

    def look_up(
        self, work: WorkArea, name: str, selection: Selection, keys: pa.Table | None, first_read: Sql | None
    ) -> Sql:
        return self.read(work, name, selection)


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

    def read(self, work: WorkArea, name: str, selection: Selection) -> Sql:
        return self._rows(selection, only_of_present_files=self.copy.keeps_rows)

    def look_up(
        self, work: WorkArea, name: str, selection: Selection, keys: pa.Table | None, first_read: Sql | None
    ) -> Sql:
        return self._rows(selection, only_of_present_files=False)

    def _rows(self, selection: Selection, *, only_of_present_files: bool) -> Sql:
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
            return Sql(f"(SELECT {selected} LIMIT 0)")
        condition = IS_LIVE
        if only_of_present_files:
            # A file that has left an inbox can no longer be proved, and is not surplus. The key starts with its hash.
            condition += f" AND {values[0]} IN (SELECT c0 FROM {{source_read}})"
        return Sql(f"(SELECT {selected} FROM {{table}} AS stored WHERE {condition})", names)
