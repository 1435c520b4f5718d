"""The sides of a table feed's proof that lie in the warehouse: the copy, and the source's staged rows.

The *staged* rows are those that the feed has read from the source into a work table. Both sides give their values in
the form in which the source is read, where decimals, dates, times of day and bytes are text.

A `Layout` describes the source and the copy. Its `fields` are all the source's columns, its `columns` are those that
are copied, and its `copy` is what the user has declared about the feed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.compare.comparison import Comparison, Pairing
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.stored_rows import live_rows_as_read
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, Relation, sql
from consistencia_assets.warehouse.work import WorkArea


def proof_comparison(layout: Layout) -> Comparison:
    """The comparison of the source with the live rows of the copy, in the columns that are copied."""
    copy = layout.copy
    columns = tuple(Pairing(column.field.name) for column in layout.columns)
    # With `deletes: erase`, no value of a row may outlive the row, so the findings show none.
    return Comparison(copy.source, LiveRows(layout), copy.key, columns, layout.ignored, show_values=not copy.erases)


@dataclass(frozen=True)
class StagedRows(Side):
    """The source as it was when the feed staged its rows. Unlike the source itself, it does not change meanwhile."""

    layout: Layout
    # The staged rows, with the layout's columns as c0, c1 and so on.
    rows: Relation

    system = "warehouse"

    @property
    def label(self) -> str:
        return self.layout.copy.source.label

    def fields(self, systems: Systems) -> Sequence[Field]:
        """The staged columns, and then the source's other columns, so that a result can name those as not compared."""
        staged = [column.field for column in self.layout.columns]
        return [*staged, *(field for field in self.layout.fields if field not in staged)]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Query:
        position_by_name = {column.field.name: n for n, column in enumerate(self.layout.columns)}
        values = [f"staged.c{position_by_name[one.field.name]} AS c{n}" for n, one in enumerate(selection.columns)]
        return sql("SELECT {{ values }} FROM {{ rows }} AS staged", values=Fragment(", ".join(values)), rows=self.rows)


@dataclass(frozen=True)
class LiveRows(Side):
    """The copy's live rows, under the source's names and in the form in which the source is read."""

    layout: Layout

    system = "warehouse"

    @property
    def label(self) -> str:
        return str(self.layout.copy.target)

    def fields(self, systems: Systems) -> Sequence[Field]:
        """The copied columns, and then those that only the copy has, so that a result can name them as not compared."""
        in_source = {field.name.lower() for field in self.layout.fields}
        only_in_copy = [
            Field(name, "other", "") for name in self.layout.leftover_columns if name.lower() not in in_source
        ]
        return [*(column.field for column in self.layout.columns), *only_in_copy]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> Query:
        by_name = {column.field.name: column for column in self.layout.columns}
        return live_rows_as_read(self.layout.copy.target, [by_name[column.field.name] for column in selection.columns])
