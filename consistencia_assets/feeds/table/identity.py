"""Stops a feed whose source is evidently another table than the one that it has copied so far.

The rows alone cannot show that, because an honest update may change them all. So the rows are compared only when the
source's system reports another address for the table, or that the table was created again.

The *cursor* is the column by which a load tells which rows are new, and a load does not read the rows *behind* it. A
*notice* is a message that is stored with the write and alerted once.
"""

import hashlib
from dataclasses import dataclass, replace

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.table.keys import same_key
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.mass_deletion import GUARDED_FROM_ROWS
from consistencia_assets.feeds.table.row_hashes import count_shared_rows
from consistencia_assets.feeds.table.staging import stage_rows
from consistencia_assets.feeds.table.stored_rows import stored_rows
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea

# A sum over more columns than this would be nested too deeply for the warehouses.
_MOST_COLUMNS_COMPARED = 200


@dataclass(frozen=True)
class AcceptedSource:
    """A source from which the feed may load."""

    # Hashes of the table's address, and of the id that changes when the table is created again or emptied. They are
    # hashed because an address may be a secret. Both are None if the source's system gives neither.
    place: str | None = None
    storage: str | None = None
    # A notice if the source has moved to another address.
    notices: tuple[Notice, ...] = ()
    # The cursor's highest value in the source, as an integer. It is known only if the whole source had to be read.
    highest_cursor: int | None = None
    # For a table that was created again and differs from the copy, the sentences that say so in the load's result.
    difference: str | None = None

    def recorded_in(self, position: Position) -> Position:
        """The feed's position, with this source as the table that it copies."""
        return replace(position, source_place=self.place, source_storage=self.storage)


@dataclass(frozen=True)
class _Resemblance:
    """How much the source resembles the copy. Each count is of the copy's live rows."""

    rows: int
    is_source_empty: bool
    # The rows whose key the source has. With no key, they are the rows that the source has unchanged.
    shared: int
    # Of the shared rows, those that differ in any column, and those that differ in most columns.
    differing: int = 0
    mostly_different: int = 0
    # The cursor's highest value in the source, as an integer.
    highest_cursor: int | None = None

    @property
    def lacks_many(self) -> bool:
        """Whether the source lacks over a tenth of the copy's rows."""
        return self.rows - self.shared > self.rows / 10

    def __str__(self) -> str:
        lacking = self.rows - self.shared
        return f"Of the copy's {count_of(self.rows, 'row')}, it lacks {lacking:,} and differs in {self.differing:,}."


def require_same_source(systems: Systems, work: WorkArea, layout: Layout) -> AcceptedSource:
    """Refuses a source that is evidently another table, unless the user accepts it. Otherwise describes the source."""
    copy, position = layout.copy, layout.position
    if layout.identity is None:
        return AcceptedSource()
    source = AcceptedSource(_hash(layout.identity.place), _hash(layout.identity.storage))
    # An empty copy has nothing to lose, and a source with the stored hashes is the table that was copied.
    if not layout.live_rows or source.recorded_in(position) == position:
        return source

    resemblance = _measure_resemblance(systems, work, layout)
    # A position that has no address, such as after it was dropped, cannot show a move. The table then counts as created
    # again.
    has_moved = position.source_place not in (None, source.place)
    if _is_another_table(layout, resemblance, has_moved=has_moved) and not copy.accepts_source:
        how = "is at another address or in another database" if has_moved else "may have been made again"
        raise Refused(
            f"{copy.source.label} is not the table that {copy.target} has copied so far: it {how}. {resemblance} The"
            f" copy is unchanged. If it is the right source: consistencia run {copy.name} --accept-source",
            remedy="see whether the connection and the table are the right ones",
        )
    source = replace(source, highest_cursor=resemblance.highest_cursor)
    if has_moved:
        notice = Notice(headline="its source is at another address or in another database", details=(str(resemblance),))
        return replace(source, notices=(notice,))
    if position.source_storage and layout.cursor and (resemblance.differing or resemblance.shared < resemblance.rows):
        # The address is the same, so it is the stored id that has changed: the table was created again. A load will
        # miss what changed behind the cursor.
        # This gets no notice, because the proof that repairs these rows alerts about them.
        text = f"The source was made again or rewritten. {resemblance} Only a proof mends the rows behind the cursor."
        return replace(source, difference=text)
    return source


def _is_another_table(layout: Layout, resemblance: _Resemblance, *, has_moved: bool) -> bool:
    """Whether the source differs from the copy too much to be the table that was copied.

    `has_moved` says that the source has another address. Otherwise it was created again at the same address.
    """
    if has_moved:
        # The same database at a new address has nearly every row as it was.
        return resemblance.lacks_many or resemblance.differing > resemblance.shared / 2
    if resemblance.is_source_empty:
        # The guard against a mass deletion deals with an empty table.
        return False
    if not resemblance.shared and resemblance.rows >= GUARDED_FROM_ROWS and not layout.copy.accepts_deletions:
        # The source has none of the copy's rows. That is normal only for a small table, or for one such as a queue,
        # whose deletions the user accepts.
        return True
    # A table that is rebuilt every night may change in every row, and one that is being reloaded lacks many rows.
    # So it takes both signs together.
    return resemblance.lacks_many and resemblance.mostly_different > resemblance.shared / 2


def _measure_resemblance(systems: Systems, work: WorkArea, layout: Layout) -> _Resemblance:
    """Reads the whole source, and compares it with the copy in the columns that both have."""
    staging = stage_rows(systems, work, layout, layout.copy.source)
    is_source_empty = not staging.row_count
    if not layout.keys:
        return _Resemblance(layout.live_rows, is_source_empty, count_shared_rows(work, staging))

    compared = [n for n, column in enumerate(layout.columns) if n >= len(layout.keys) and not column.is_new]
    compared = compared[:_MOST_COLUMNS_COMPARED]
    if compared:
        differing_columns = " + ".join(f"IF(incoming.c{n} IS DISTINCT FROM stored.c{n}, 1, 0)" for n in compared)
    elif any(name.lower() not in (layout.position.former_columns or ()) for name in layout.leftover_columns):
        # `leftover_columns` are the copy's columns that are no longer copied, and `former_columns` those of which the
        # last load already knew that. So the last load copied columns besides the key, and the source now has none of
        # them. Each row then counts as different in most columns, since 2 is more than `half_of_the_columns`, here 1.
        differing_columns = "2"
    else:
        # The copy has nothing but the key.
        differing_columns = "0"
    query = sql_file(
        "feeds/table/resemblance.sql",
        incoming=staging.incoming_rows,
        stored=stored_rows(layout.copy.target, layout.columns),
        same_key=same_key(layout, "stored", "incoming"),
        differing_columns=Fragment(differing_columns),
        half_of_the_columns=max(1, len(compared) // 2),
    )
    [counts] = work.rows(query)
    return _Resemblance(layout.live_rows, is_source_empty, **counts, highest_cursor=staging.highest_cursor)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
