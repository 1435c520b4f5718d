"""Gives each row of a table with no key a name, so that the engine can compare two such tables as multisets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.sides import STAGED, LiveRows
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.store.work import Sql, WorkArea, old_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea as NewWorkArea

# BigQuery lets no column have this name, so it is unlikely to be that of a source's column.
_ROW_NAME = Field("(hash of the row)", "text", "text")


@dataclass(frozen=True)
class _NamedRows(Side):
    """A side with one more column: a hash of the row, and the row's number among those that are equal to it.

    The name only pairs the rows. The engine still compares their values.
    """

    side: Side
    layout: Layout
    where: object = None

    system = "warehouse"

    @property
    def label(self) -> str:
        return self.side.label

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [_ROW_NAME, *self.side.fields(systems)]

    def read(self, systems: Systems, work: NewWorkArea, name: str, selection: Selection) -> Relation:
        layout = self.layout
        hashed = f"(SELECT *, {_row_hash(list(enumerate(layout.columns)))} AS row_hash FROM {{unnamed}})"
        row_name = "CONCAT(row_hash, '-', CAST(ROW_NUMBER() OVER (PARTITION BY row_hash) AS STRING))"
        values = [row_name if one.field == _ROW_NAME else f"c{layout.place(one.field)}" for one in selection.columns]
        selected = ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))
        unnamed = self.side.read(systems, work, name, layout.selection)
        return old_work(systems, work).naming(unnamed=unnamed).bind("query", f"SELECT {selected} FROM {hashed}")

    def look_up(
        self,
        systems: Systems,
        work: NewWorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """No source can be asked for a row by its hash."""
        return first_read or self.read(systems, work, name, selection)


def multiset_engine(work: WorkArea, layout: Layout, source: Side, scope: Scope) -> Engine:
    """A row that one side has more often than the other is missing or surplus that many times."""
    plain = layout.comparison
    sides = _NamedRows(source, layout, layout.copy.source.where), _NamedRows(plain.target, layout)
    engine = Engine.of(work, replace(plain, source=sides[0], target=sides[1], key=(_ROW_NAME.name,)), scope)
    # A result speaks only of the user's columns.
    columns = engine.plan.columns
    tallies = {
        side: tally.model_copy(update={"read": tally.read - 1, "judged": tally.judged - 1})
        for side, tally in columns.tallies.items()
    }
    plan = replace(
        engine.plan, columns=columns.model_copy(update={"tallies": tallies, "compared": columns.compared[1:]})
    )
    return replace(
        engine, plan=plan, source=replace(engine.source, plan=plan), target=replace(engine.target, plan=plan)
    )


def count_shared_rows(work: WorkArea, staging: Staging) -> int:
    """The staged rows that the copy has already, as far as its present columns show."""
    layout = staging.layout
    columns = [(n, column) for n, column in enumerate(layout.columns) if not column.is_new]
    if not (columns and staging.rows and layout.live_rows):
        return 0
    [counts] = work.naming(
        row_hash=Sql(_row_hash(columns)),
        staged_rows=Sql(f"(SELECT * FROM {{{STAGED}}} WHERE {staging.fits})"),
        live_rows=LiveRows(layout.copy, layout.columns).read(work.systems, work.new, "", layout.selection),
    ).rows("feeds/table/shared_rows.sql")
    return int(counts["shared"])


def _row_hash(columns: Sequence[tuple[int, CopiedColumn]]) -> str:
    """SQL, from values as the source gives them. Each goes through the copy's type, so 1.5 and 1.50 hash alike."""
    parts = []
    for n, column in columns:
        parts.append(f"CAST({column.read(column.stored(f'c{n}', 'SAFE_CAST'))} AS STRING) AS v{n}")
        # A value that the copy cannot hold must not pass for the NULL or the rounded number that the cast gives.
        if misfit := column.misfit(f"c{n}"):
            parts.append(f"COALESCE({misfit}, FALSE) AS misfit{n}")
    return f"TO_HEX(MD5(CAST(TO_JSON_STRING(STRUCT({', '.join(parts)})) AS STRING)))"
