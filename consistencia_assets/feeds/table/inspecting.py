"""Inspects the source's columns and the existing copy before any row is read or written, and gives the `Layout`.

A *layout* says which column of the source goes to which column of the copy, and how many rows the copy has. A column
`is_new` if the copy lacks it, and `is_widened` if the copy has it in a narrower type than it now needs.

The *cursor* is the column by which a load tells which rows are new. `reached` is its highest value that was loaded, as
an integer, and is where the next load starts.
"""

from collections.abc import Mapping
from dataclasses import replace

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.position import read_position
from consistencia_assets.feeds.copy.writing import require_owned
from consistencia_assets.feeds.table.checksum import row_count_of
from consistencia_assets.feeds.table.choosing import choose_columns
from consistencia_assets.feeds.table.declaration import TableCopy, how_to_rebuild
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.stored_rows import stored_rows
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.warehouse_table import DELETED_AT, KEY_BUCKET, OWN_COLUMNS
from consistencia_assets.warehouse.interface import Column, Row
from consistencia_assets.warehouse.sql import Fragment, sql_file


def read_layout(systems: Systems, copy: TableCopy) -> Layout:
    """The feed's present layout. Refuses a target that the feed did not create, and a key or type that has changed."""
    # The position is read first. A write is then refused if another load committed after anything here was read.
    position = read_position(systems.warehouse, copy.target)
    found = systems.warehouse.columns(copy.target)
    existing = {column.name: column for column in found or ()}
    layout = choose_columns(systems, copy, position, existing)
    if found is None:
        # The copy does not exist yet.
        return layout

    require_owned(systems, copy)
    layout = _with_existing_columns(systems, layout, existing)
    # The types are checked before the copy is counted, because the count casts the cursor's column.
    _require_suitable_types(layout, existing, earlier_types={})
    layout = _with_size(systems, layout)
    # What the last load recorded of the key and the types matters only while the copy has rows.
    if layout.rows:
        _require_same_key(layout)
        _require_suitable_types(layout, existing, earlier_types=position.types)
    return layout


def _with_existing_columns(systems: Systems, layout: Layout, existing: Mapping[str, Column]) -> Layout:
    """The layout, adapted to the columns that the copy has. `existing` has them by their names in lower case."""
    copy = layout.copy
    if lacking := [name for name in (*layout.key_names, DELETED_AT.name) if name not in existing]:
        remedy = how_to_rebuild(str(copy.target))
        raise Refused(f"{copy.target} has no column {lacking[0]}, which the feed {copy.name} needs. {remedy}.")
    columns = [column.adapted_to(existing.get(column.name.lower()), systems.warehouse) for column in layout.columns]
    written = {*OWN_COLUMNS, *(column.name.lower() for column in columns)}
    return replace(
        layout,
        exists=True,
        columns=tuple(columns),
        leftover_columns=tuple(column.native_name for name, column in existing.items() if name not in written),
        is_partitioned_by_key=KEY_BUCKET.name in existing and bool(layout.keys),
    )


def _with_size(systems: Systems, layout: Layout) -> Layout:
    """The layout with the copy's size and `reached`. The copy is read only if the position does not have its size."""
    position, reached = layout.position, layout.position.reached
    # The stored counts are trusted if the table's size, which costs no query, agrees with them.
    if position.rows is not None and position.rows == systems.warehouse.size(layout.copy.target):
        return replace(layout, rows=position.rows, live_rows=position.live_rows, reached=reached)

    extent = _measure_copy(systems, layout)
    # `reached` is None without a cursor. With one, the rows that set it may be gone from the copy, so it goes back to
    # the highest value that a live row has.
    if isinstance(reached, int):
        reached = None if extent["highest_cursor"] is None else min(reached, extent["highest_cursor"])
    if position.unchanged_read and extent["read_again"] < row_count_of(position.unchanged_read):
        # `unchanged_read` is a checksum of the rows that the next load will read again. If the source matches it, that
        # load writes nothing. The copy now has fewer such rows, as after a proof has deleted one. If that row came back
        # to the source, the checksum would match, and the load would skip the row.
        position = replace(position, unchanged_read=None)
    if position.rows is not None:
        # The stored size was wrong, so someone else has added or removed rows. The checksum no longer holds, and nor do
        # the stored counts of the rows that fail the user's checks.
        position = replace(position.with_outdated_checks(), unchanged_read=None)
    return replace(layout, position=position, rows=extent["all_rows"], live_rows=extent["live_rows"], reached=reached)


def _measure_copy(systems: Systems, layout: Layout) -> Row:
    """Reads the copy for `all_rows`, `live_rows`, the `highest_cursor` of a live row, and `read_again`.

    `read_again` is the number of live rows that a load from `reached` would read again.
    """
    cursor_position, columns = Fragment("CAST(NULL AS INT64)"), []
    if layout.cursor and not (column := layout.columns[layout.index_of(layout.cursor.field)]).is_new:
        cursor_position, columns = layout.cursor.position_of(column.as_read("c0"), systems.settings.now()), [column]
    reached = layout.position.reached
    query = sql_file(
        "feeds/table/extent.sql",
        stored=stored_rows(layout.copy.target, columns),
        cursor_position=cursor_position,
        reached=reached if isinstance(reached, int) else None,
    )
    return systems.warehouse.rows(query)[0]


def _require_same_key(layout: Layout) -> None:
    """Refuses another key than the one by which the rows were loaded. A feed that had no key may gain one."""
    earlier_key, target = layout.position.key, layout.copy.target
    if earlier_key and earlier_key != layout.key_names:
        raise Refused(
            f"{target} was loaded by the key {', '.join(earlier_key)}, and `key` has changed. Change it back."
            f" Or: {how_to_rebuild(str(target))}."
        )


def _require_suitable_types(layout: Layout, existing: Mapping[str, Column], earlier_types: Mapping[str, str]) -> None:
    """Refuses a column whose type has changed, other than to a wider number.

    `earlier_types` has each column's type in the source at the last load. Without it, a change between two kinds that
    are both stored as text goes unseen.
    """
    copy = layout.copy
    for n, column in enumerate(layout.columns):
        if column.is_new:
            continue
        is_key, stored = n < len(layout.keys), existing[column.name.lower()]
        # The engine and the copy's partitions treat a key of integers in a way of their own, so it cannot become a
        # decimal.
        is_widened_integer_key = is_key and stored.type == "INT64" and column.is_widened
        if is_widened_integer_key or not column.has_suitable_type(earlier_types.get(column.name)):
            what = str(copy.target) if is_key else f"that column of {copy.target}"
            raise Refused(
                f"The type of {column.name} has changed: it is {column.field.type_name} in {copy.source.label}"
                f" and {stored.type} in the copy. Nothing was loaded. {how_to_rebuild(what)}."
            )
