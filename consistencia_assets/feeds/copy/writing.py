"""The one way in which a feed writes to its copy: in a single transaction that also stores its position.

A writer is *overtaken* when another load of the same feed commits between the writer's read of the position and its own
commit. Its transaction then raises `WriteConflict` and changes nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.retrying import Retry
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import Position, prepare_update, read_position
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Column, Insert, Query, Ranges, Schema, Table, Write, WriteConflict
from consistencia_assets.warehouse.sql import Fragment, sql

# An INSERT, UPDATE or DELETE within a feed's transaction.
Statement = Query | Insert

# Decorates a function that reads and then writes. What an overtaken attempt read may be older than what the other
# writer wrote, so the whole function runs again.
retry_if_overtaken = Retry(when=lambda error: isinstance(error, WriteConflict), attempts=3)

_NO_COLUMNS = Schema("", ())


@dataclass(frozen=True)
class TableChange:
    """How the copy's table must change before rows are written to it."""

    # The columns to add. For a table that is to be created, this is its whole schema.
    added: Schema = _NO_COLUMNS
    creates_table: bool = False
    # The columns of numbers that need a type with more digits, each with that type.
    widened: Sequence[Column] = ()
    # The partitions of a table that is to be created, if it gets any.
    partitions: Ranges | None = None


def commit(
    systems: Systems,
    copy: Copy,
    table_change: TableChange,
    statements: Sequence[Statement],
    *,
    before: Position,
    after: Position,
) -> Position:
    """Changes the table, runs the statements and moves the position from `before` to `after`, all or nothing.

    Returns the position as it is then stored. Each commit adds 1 to its `version`, which is how another writer sees
    that it was overtaken. If there is nothing to change, no job runs and the version stays.
    """
    if not (statements or table_change.added.columns or table_change.widened or after != before):
        return after
    systems.progress(f"Writing {copy.target}", 0, None)
    if not table_change.creates_table:
        # That this feed owns the table was checked before the source was read, but that read may have taken an hour.
        require_owned(systems, copy)
    # `guard` fails the transaction if the writer was overtaken, and `update` stores the position.
    guard, update = prepare_update(systems, copy.target, after)
    write = Write(
        table=copy.target,
        added=table_change.added,
        created_for=copy.name if table_change.creates_table else None,
        guard=guard,
        statements=[update, *statements],
        widened=table_change.widened,
        partitions=table_change.partitions,
    )
    systems.warehouse.write(write)
    return replace(after, version=(after.version or 0) + 1)


def store_position(systems: Systems, run: Run, copy: Copy, position: Position, notices: Sequence[Notice] = ()) -> None:
    """Stores the position and the notices, which are alerted once. It changes no row of the copy.

    Being overtaken is no error here, since the next load works the same facts out from the other writer's position.
    """
    guard, update = prepare_update(systems, copy.target, position)
    statements: list[Statement] = [update, *notice_inserts(systems, run, copy.name, notices)]
    with suppress(WriteConflict):
        systems.warehouse.write(Write(copy.target, _NO_COLUMNS, None, guard, statements))


def require_not_overtaken(systems: Systems, copy: Copy, position: Position) -> None:
    """Raises `WriteConflict` if the copy was written after `position` was stored.

    A proof calls this after it has compared, because it would take the other writer's newer rows for differences.
    """
    if read_position(systems.warehouse, copy.target).version != position.version:
        raise WriteConflict(copy.target)


def require_owned(systems: Systems, copy: Copy) -> None:
    """Refuses an existing target table that this feed did not create."""
    if (owner := systems.warehouse.owner(copy.target)) != copy.name:
        whose = f"belongs to the feed {owner}" if owner else "exists, and no feed made it"
        raise Refused(f"{copy.target} {whose}, so {copy.name} will not write to it. Choose another `target`.")


def remove_rows(target: Table, condition: Fragment) -> Query:
    """The statement that removes the rows which meet the condition. The condition calls the copy `stored`."""
    return sql("DELETE FROM {{ target }} AS stored WHERE {{ condition }}", target=target, condition=condition)


def remove_marked_rows(target: Table) -> Query:
    """The statement with which a feed that now has `deletes: erase` removes the rows that it marked before."""
    return remove_rows(target, Fragment("_deleted_at IS NOT NULL"))


def mark_rows_deleted(systems: Systems, target: Table, condition: Fragment) -> Query:
    """The statement that marks the live rows which meet the condition. The condition calls the copy `stored`."""
    template = "UPDATE {{ target }} AS stored SET _deleted_at = {{ now }} WHERE _deleted_at IS NULL AND {{ condition }}"
    return sql(template, target=target, now=systems.settings.now(), condition=condition)
