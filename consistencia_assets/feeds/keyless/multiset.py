"""Lets the engine, which compares by key, compare two tables that have no key as multisets of rows.

Each row is given a made-up key: its hash, and its number among the rows that have that hash. A row that one side has
more often than the other is then missing, or surplus, that many times.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.row_hashes import row_hash
from consistencia_assets.feeds.table.sides import proof_comparison
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.warehouse.sql import Fragment, Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea

# BigQuery lets no column have this name, so a source's column is unlikely to have it.
_MADE_UP_KEY = Field("(hash of the row)", "text", "text")


def multiset_sides(systems: Systems, work: WorkArea, layout: Layout, source: Side, scope: Scope) -> TableSides:
    """The engine's two sides: `source`, which is the feed's source or the rows already read from it, and the copy."""
    plain = proof_comparison(layout)
    comparison = replace(
        plain,
        source=_WithMadeUpKey(source, layout, where=layout.copy.source.where),
        target=_WithMadeUpKey(plain.target, layout),
        key=(_MADE_UP_KEY.name,),
    )
    sides = TableSides.of(systems, work, comparison, scope)
    # The result should speak only of the user's columns, so the made-up key is taken out of its coverage.
    columns = sides.plan.columns
    tallies = {
        side: tally.model_copy(update={"read": tally.read - 1, "judged": tally.judged - 1})
        for side, tally in columns.tallies.items()
    }
    columns = columns.model_copy(update={"tallies": tallies, "compared": columns.compared[1:]})
    plan = replace(sides.plan, columns=columns)
    return replace(sides, source=replace(sides.source, plan=plan), target=replace(sides.target, plan=plan))


@dataclass(frozen=True)
class _WithMadeUpKey(Side):
    """Another side, plus the made-up key. That key only pairs the rows, and their values are still compared."""

    side: Side
    layout: Layout
    # The source's `where`, so that the result can say that it limited the rows.
    where: object = None

    system = "warehouse"

    @property
    def label(self) -> str:
        return self.side.label

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [_MADE_UP_KEY, *self.side.fields(systems)]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Relation:
        values = []
        for n, selected in enumerate(selection.columns):
            if selected.field == _MADE_UP_KEY:
                values.append(f"made_up_key AS c{n}")
            else:
                values.append(f"keyed.c{self.layout.index_of(selected.field)} AS c{n}")
        keyed = sql_file(
            "feeds/keyless/with_made_up_key.sql",
            rows=self.side.read(systems, work, name, self.layout.selection),
            row_hash=row_hash(enumerate(self.layout.columns)),
            values=Fragment(", ".join(values)),
        )
        # On DuckDB the engine reads a large side several times, and each read would hash and number every row again.
        return keyed if systems.warehouse.is_remote else work.build(f"{name}_keyed", keyed)

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """No source can be asked for a row by its hash, so the second look reuses the first read."""
        return first_read or self.read(systems, work, name, selection)
