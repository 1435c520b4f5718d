"""Writes rows to the copy of a table, and first creates the copy or changes its columns if that is needed.

A `Staging` has the rows that were read from the source into a work table. A copy that is partitioned by its key has the
further column `_key_bucket`, a number that is worked out from the key. A *notice* is a message that is stored with the
write and alerted once.
"""

from collections.abc import Sequence

from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.writing import Statement, TableChange, commit
from consistencia_assets.feeds.table.buckets import bucket_of, partitions_for
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.warehouse_table import DELETED_AT, KEY_BUCKET
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Identifier, Query, Schema
from consistencia_assets.warehouse.sql import Fragment, Relation, join_with, sql

_FOUND_EMPTY = Notice(headline="its first load found the source empty", step="check its `table` and `where`")


def commit_staging(systems: Systems, staging: Staging, statements: Sequence[Statement], position: Position) -> Position:
    """Gives the copy the columns that the staged rows need, runs the statements and stores the position, all at once.

    Returns the position as it is then stored.
    """
    layout = staging.layout
    return commit(systems, layout.copy, _table_change(staging), statements, before=layout.position, after=position)


def insert_rows(layout: Layout, rows: Relation) -> Query:
    """The statement that adds the rows to the copy. They have its types, and its columns as c0, c1 and so on."""
    names = [Identifier(column.name) for column in layout.columns]
    values = [Fragment(f"incoming.c{n}") for n in range(len(names))]
    if layout.is_partitioned_by_key:
        names.append(Identifier(KEY_BUCKET.name))
        values.append(bucket_of(layout, "incoming"))
    template = (
        "INSERT INTO {{ target }} ({% for name in names %}{{ name }}{% if not loop.last %}, {% endif %}{% endfor %})"
        " SELECT {{ values }} FROM {{ rows }} AS incoming"
    )
    return sql(template, target=layout.copy.target, names=names, values=join_with(", ", values), rows=rows)


def empty_source_notices(staging: Staging) -> list[Notice]:
    """A notice if the copy is about to be created from a source that has no rows, which is usually a mistake."""
    return [] if staging.rows_read or staging.layout.exists else [_FOUND_EMPTY]


def _table_change(staging: Staging) -> TableChange:
    """The columns to add to the copy or to widen, or the whole table if the copy does not exist yet."""
    layout, copy = staging.layout, staging.layout.copy
    new_columns = {column.field.name: column.definition for column in layout.columns if column.is_new}
    in_source_order = tuple(new_columns[field.name] for field in layout.fields if field.name in new_columns)
    if layout.exists:
        widened = [column.definition for column in layout.columns if column.is_widened]
        return TableChange(Schema("", in_source_order), widened=widened)

    own_columns = (DELETED_AT, KEY_BUCKET) if layout.is_partitioned_by_key else (DELETED_AT,)
    first = layout.columns[0]
    # BigQuery cannot cluster by these two types.
    clustered_by = (first.name,) if layout.keys and first.type not in ("BYTES", "TIME") else ()
    description = f"A copy of {copy.source.label}, loaded by the feed {copy.name}."
    return TableChange(
        Schema("", (*in_source_order, *own_columns), description, clustered_by=clustered_by),
        creates_table=True,
        partitions=partitions_for(layout, staging.size_in_bytes) if layout.is_partitioned_by_key else None,
    )
