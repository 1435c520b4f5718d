"""Loads what is new in a source."""

from dataclasses import dataclass, field, replace
from typing import cast

from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy import Copy, Inbox, Rejecting
from consistencia_assets.feeds.layout import Layout
from consistencia_assets.feeds.merging import Merge, retry_if_overtaken
from consistencia_assets.feeds.quarantine import newly_rejected, not_yet_reported, quarantine_insert
from consistencia_assets.feeds.staging import keys_to_ask_for, require_unique, stage
from consistencia_assets.runs.record import total
from consistencia_assets.sides.side import Selection, StreamedSide
from consistencia_assets.store.work import WorkArea


@dataclass(frozen=True)
class Loaded:
    """Counts of rows. Nothing here is a value, so all of it may be shown anywhere."""

    # From the cursor on.
    read: int = 0
    # New, or back after being deleted.
    inserted: int = 0
    updated: int = 0
    # The copy's live rows afterwards.
    rows: int = 0
    # Those that a table that was already there has gained.
    added_columns: list[str] = field(default_factory=list)
    # source, error, safe_error and records: what was rejected, and no run has reported yet.
    rejected: list[Row] = field(default_factory=list)

    @property
    def quarantined(self) -> int:
        return total(self.rejected, "records")


@retry_if_overtaken
def load(work: WorkArea, copy: Copy) -> Loaded:
    layout = Layout.of(work, copy)
    start, source, since = layout.start, copy.source, None
    if isinstance(source, Inbox):
        source = cast(StreamedSide, source.after(start if isinstance(start, str) else None))
    elif layout.cursor and isinstance(start, int):
        since = layout.cursor.since(start)
        source = source.for_feed(since)
    staging = stage(work, layout, source, since)
    if not staging.rows and layout.live_rows and not (since and _has_rows(work, layout)):
        require_deletions_accepted(copy, layout.live_rows, layout.live_rows)

    merge = Merge(work, staging)
    if since and merge.changes["updated"]:
        _require_no_older_twins(work, merge)
    rejected = newly_rejected(work, copy, source)
    reached: int | str | None = start if staging.highest_cursor is None else staging.highest_cursor
    if isinstance(source, Inbox):
        reached = source.position(work.systems)
    merge.commit(layout.reaching(reached), also=[quarantine_insert(work)] if rejected else [])

    rejected = not_yet_reported(work) if isinstance(source, Rejecting) else []
    inserted = merge.changes["inserted"] + merge.changes["restored"]
    updated = merge.changes.total() - inserted
    added = [column.name for column in layout.columns if column.is_new and layout.exists]
    return Loaded(staging.rows, inserted, updated, layout.live_rows + inserted, added, rejected)


def require_deletions_accepted(copy: Copy, gone: int, rows: int) -> None:
    """A source that is being restored, or a wrong `where`, looks just like this."""
    if not (copy.accepts_deletions or copy.keeps_rows):
        state = "is empty, or lacks all" if gone == rows else f"lacks {gone:,} of"
        raise Refused(
            f"{copy.source.label} {state} the {rows:,} rows of {copy.target}. None was marked as deleted."
            f" If they are truly gone: consistencia run {copy.name} --accept-deletions",
            remedy="see whether the rows are truly gone. If not, restore the source",
        )


def _key_alone(layout: Layout) -> Selection:
    return replace(layout.selection, columns=layout.selection.columns[: len(layout.keys)])


def _has_rows(work: WorkArea, layout: Layout) -> bool:
    return any(batch.num_rows for batch in layout.copy.source.batches(work.systems, _key_alone(layout)))


def _require_no_older_twins(work: WorkArea, merge: Merge) -> None:
    """A second row of a key looks like an update, if the first is behind the cursor."""
    layout, selection = merge.layout, _key_alone(merge.layout)
    merge.list_updated("updated")
    batches = layout.copy.source.batches(work.systems, selection, keys_to_ask_for(work, layout, "updated"))
    require_unique(work, layout, "twins", work.load(replace(selection.schema, name="twins"), batches))
