"""Finds what has changed in the columns of a source table, or in the declaration of them, since the last load.

The `Layout` says which column of the source now goes to which column of the copy, and has the last load's position. A
column is *unwanted* if the user no longer wants it copied, so that this load must set it to NULL in every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from consistencia_assets.feeds.copy.column_changes import ColumnChanges, empty_columns, forget_reported_values
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Identifier, Query
from consistencia_assets.warehouse.sql import sql
from consistencia_assets.warehouse.work import WorkArea

# A *former column* is one that the copy has and that is no longer copied. It is in one of these three states.
# The source has dropped the column. It keeps its values in the rows that were not written since.
DROPPED = "dropped"
# The declaration leaves the column out, and it has no values.
EMPTIED = "emptied"
# The declaration already left the column out under a release that did not empty such columns. An upgrade by itself
# erases nothing, so the column keeps its values.
RETAINED = "retained"


@dataclass(frozen=True)
class SchemaChanges(ColumnChanges):
    """The changes to the columns of a table's copy."""

    # The state of each former column once this load is written, by its name in lower case. The position stores it.
    former_columns: dict[str, str] = field(default_factory=dict)

    @property
    def retained(self) -> list[str]:
        return [name for name, state in self.former_columns.items() if state == RETAINED]


def find_schema_changes(work: WorkArea, layout: Layout) -> SchemaChanges:
    """Compares the layout with the one that the position recorded at the last load."""
    if not layout.exists:
        return SchemaChanges()
    # The columns that the last load copied. There are none if someone has deleted the stored position.
    were_copied = {name.lower() for name in layout.position.types}
    earlier_states, left_out = layout.position.former_columns, _left_out_by_the_user(layout)
    states, dropped, unwanted = {}, [], []
    for exact_name in layout.leftover_columns:
        name = exact_name.lower()
        state = (earlier_states or {}).get(name)
        # `earlier_states` is None if no load has recorded the former columns, as after an upgrade. Otherwise, a column
        # may have values if the source dropped it, or if no load has recorded a state for it.
        may_have_values = earlier_states is not None and state in (DROPPED, None)
        if name in left_out and (name in were_copied or may_have_values):
            state = EMPTIED
            unwanted.append(exact_name)
        elif name in were_copied:
            state = DROPPED
            dropped.append(exact_name)
        elif name in left_out and earlier_states is None:
            # The column was already left out before any state was recorded, so its values are not erased.
            state = RETAINED if _has_values(work, layout, exact_name) else EMPTIED
        if state:
            states[name] = state

    added = []
    for column in layout.columns:
        is_copied_again = were_copied and column.name.lower() not in were_copied
        if column.is_new or is_copied_again:
            added.append(column.name)
    retyped = list(_describe_new_types(layout, added))
    return SchemaChanges(added=added, dropped=dropped, retyped=retyped, unwanted=unwanted, former_columns=states)


def remove_unwanted_values(systems: Systems, layout: Layout, changes: SchemaChanges) -> list[Query]:
    """The statements that remove the values which a change of the declaration says must no longer be stored."""
    if changes.unwanted:
        return empty_columns(systems, layout.copy, changes.unwanted)
    if layout.exists and layout.copy.erases and not layout.position.erases:
        # The feed has just gained `deletes: erase`, under which its findings in the report have no values.
        return forget_reported_values(systems, layout.copy.name)
    return []


def _left_out_by_the_user(layout: Layout) -> set[str]:
    """The names, in lower case, under which a former column counts as left out by the user, and not as dropped.

    That is so if the source still has the column, if `ignore` names it, or if `columns` omits it.
    """
    copy, position = layout.copy, layout.position
    renamed_now = {name.lower(): new_name.lower() for name, new_name in copy.rename.items()}
    # A column that is left out may have lost its entry in `rename` in the same edit.
    renamed_before = {name: new_name for new_name, name in position.renamed_from.items()}

    def possible_names_in_the_copy(*source_names: str) -> set[str]:
        names = {name.lower() for name in source_names}
        new_names = {renamed[name] for renamed in (renamed_now, renamed_before) for name in names & renamed.keys()}
        return names | new_names

    in_source = [source_field.name for source_field in layout.fields]
    left_out = possible_names_in_the_copy(*in_source, *copy.ignore, *copy.ignore_if_present)
    if copy.columns is not None:
        ever_copied = {name.lower() for name in position.types} | set(position.former_columns or ())
        left_out |= ever_copied - possible_names_in_the_copy(*copy.columns)
    return left_out


def _describe_new_types(layout: Layout, added: list[str]) -> Iterator[str]:
    """A text such as "total (integer to numeric)" for each column whose type in the source has changed."""
    position = layout.position
    for column in layout.columns:
        before, now = position.type_names.get(column.name), column.field.type_name
        if column.name in added or before == now:
            continue
        if before:
            yield f"{column.name} ({before} to {now})"
        # Release 0.2 stored no names of types. In a position from that release, only a change that matters to the copy
        # can be noticed.
        elif column.is_widened or position.types.get(column.name, column.source_type) != column.source_type:
            yield f"{column.name} (to {now})"


def _has_values(work: WorkArea, layout: Layout, name: str) -> bool:
    template = "SELECT 1 AS one FROM {{ target }} WHERE {{ column }} IS NOT NULL"
    return bool(work.count(sql(template, target=layout.copy.target, column=Identifier(name))))
