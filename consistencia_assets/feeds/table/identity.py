"""Stops a feed whose source is evidently another table than the one that it has copied so far.

The rows alone cannot show that, since an honest update may change them all. So they are looked at only when the
source's system says that it is another table, or one that was made again.
"""

import hashlib
from dataclasses import dataclass, replace

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.keyed.deletions import GUARDED_FROM_ROWS
from consistencia_assets.feeds.keyed.merging import Merge
from consistencia_assets.feeds.keyless.multiset import count_shared_rows
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.staging import stage
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.runs.record import Notice

# A sum of more columns would be nested too deeply for the engines.
_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Recognised:
    """A source that the feed may load from. The texts are hashes, since an address may be a secret."""

    place: str | None = None
    storage: str | None = None
    notices: tuple[Notice, ...] = ()
    # If the source was read whole: its highest cursor, and a sentence on how a table that was made again differs.
    highest_cursor: int | None = None
    difference: str | None = None

    def noted_in(self, position: Position) -> Position:
        return replace(position, source_place=self.place, source_storage=self.storage)


@dataclass(frozen=True)
class _Resemblance:
    """Counts of the copy's live rows."""

    rows: int
    # As in resemblance.sql.
    shared: int = 0
    differing: int = 0
    unlike: int = 0
    is_source_empty: bool = False
    highest_cursor: int | None = None

    @property
    def lacks_many(self) -> bool:
        return self.rows - self.shared > self.rows / 10

    def __str__(self) -> str:
        lacking = self.rows - self.shared
        return f"Of the copy's {count_of(self.rows, 'row')}, it lacks {lacking:,} and differs in {self.differing:,}."


def recognise_source(work: WorkArea, layout: Layout) -> Recognised:
    copy, position = layout.copy, layout.position
    if (identity := layout.identity) is None:
        return Recognised()
    found = Recognised(_hashed(identity.place), _hashed(identity.storage))
    if not layout.live_rows or found.noted_in(position) == position:
        return found
    rows, has_moved = _resemblance(work, layout), position.source_place not in (None, found.place)
    if has_moved:
        # A copy of the same database at a new address has nearly every row as it was.
        is_another = rows.lacks_many or rows.differing > rows.shared / 2
    else:
        # A table that is rebuilt every night may change in every row, and one that is being reloaded lacks many.
        has_no_row = not rows.shared and rows.rows >= GUARDED_FROM_ROWS and not copy.accepts_deletions
        is_unlike = rows.lacks_many and rows.unlike > rows.shared / 2
        # An empty table has a guard of its own.
        is_another = (has_no_row or is_unlike) and not rows.is_source_empty
    if is_another and not copy.accepts_source:
        how = "is at another address or in another database" if has_moved else "may have been made again"
        raise Refused(
            f"{copy.source.label} is not the table that {copy.target} has copied so far: it {how}. {rows} The copy"
            f" is unchanged. If it is the right source: consistencia run {copy.name} --accept-source",
            remedy="see whether the connection and the table are the right ones",
        )
    found = replace(found, highest_cursor=rows.highest_cursor)
    if not has_moved:
        # No alert is recorded, since the proof that mends these rows tells of them.
        differs = position.source_storage and layout.cursor and (rows.differing or rows.shared < rows.rows)
        told = f"The source was made again or rewritten. {rows} Only a proof mends the rows behind the cursor."
        return replace(found, difference=told if differs else None)
    moved = Notice(headline="its source is at another address or in another database", details=(str(rows),))
    return replace(found, notices=(moved,))


def _resemblance(work: WorkArea, layout: Layout) -> _Resemblance:
    merge = Merge(work, stage(work, layout, layout.copy.source))
    if not layout.keys:
        shared = count_shared_rows(work, merge.staging)
        return _Resemblance(layout.live_rows, shared, is_source_empty=not merge.staging.rows)
    differences = merge.differences(of_new_columns=False)[:_MOST_COLUMNS]
    # With no column in common, only a table of keys alone can be the same.
    had_values = any(name.lower() not in (layout.position.former_columns or ()) for name in layout.others)
    counted_columns = " + ".join(f"IF({one}, 1, 0)" for one in differences) or ("2" if had_values else "0")
    named = merge.work.naming(differing_columns=Sql(counted_columns))
    [counts] = named.given(half_of_the_columns=max(1, len(differences) // 2)).rows("feeds/table/resemblance.sql")
    staging = merge.staging
    return _Resemblance(
        layout.live_rows, **counts, is_source_empty=not staging.rows, highest_cursor=staging.highest_cursor
    )


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
