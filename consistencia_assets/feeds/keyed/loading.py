"""Loads what is new in a source."""

from dataclasses import replace

from consistencia_assets.feeds.copy.checking import check_copy, checks_after
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.notices import as_sentences, notice_inserts
from consistencia_assets.feeds.copy.position import Position, outdated
from consistencia_assets.feeds.keyed.deletions import require_deletions_accepted
from consistencia_assets.feeds.keyed.merging import Merge, retry_if_overtaken
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.buckets import require_buckets_of_this_key
from consistencia_assets.feeds.table.identity import recognise_source
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.misfits import misfit_notices
from consistencia_assets.feeds.table.schema_changes import SchemaChanges
from consistencia_assets.feeds.table.staging import is_kept_unique, keys_to_ask_for, require_unique, stage_what_is_new
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.side import Selection
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Insert, Query

FOUND_EMPTY = Notice(headline="its first load found the source empty", step="check its `table` and `where`")


def load(work: WorkArea, copy: Copy) -> Loaded:
    loaded, position = _load_rows(work, copy)
    if position.rows is None:
        loaded = replace(loaded, rows=Layout.of(work, copy).live_rows)
    return replace(loaded, checks=check_copy(work, copy, position))


@retry_if_overtaken
def _load_rows(work: WorkArea, copy: Copy) -> tuple[Loaded, Position]:
    layout = Layout.of(work, copy)
    if layout.has_buckets and layout.rows and not layout.position.key:
        require_buckets_of_this_key(work, layout)
    recognised = recognise_source(work, layout)
    if isinstance(layout.reached, int) and recognised.highest_cursor is not None:
        # A restored table gives out ids and times again that the position has already passed.
        layout = replace(layout, reached=min(layout.reached, recognised.highest_cursor))
    start, source, since = layout.start, copy.source, None
    if layout.cursor and isinstance(start, int):
        since = layout.cursor.since(start)
        source = source.for_feed(since)
    staging = stage_what_is_new(work, layout, source, since)
    read = staging.rows + staging.unchanged_rows
    if not read and layout.live_rows and not (since and _has_rows(work, layout)):
        require_deletions_accepted(copy, layout.live_rows, layout.live_rows)

    merge, schema = Merge(work, staging, trusts_buckets=True), SchemaChanges.of(work, layout)
    if since and merge.changes["updated"] and not is_kept_unique(layout):
        _require_no_older_twins(work, merge)
    also: list[Query | Insert] = list(schema.statements(work, layout))
    reached: int | str | None = start if staging.highest_cursor is None else staging.highest_cursor
    position = replace(recognised.noted_in(_position_after(merge, reached)), former_columns=schema.former_columns)
    if schema.to_empty:
        position = replace(position, checks=outdated(position.checks, position.checks))
    if copy.erases and layout.rows > layout.live_rows:
        # These were marked while the feed had `deletes: mark`.
        also.append(layout.on(work).bind("erase_marked", "DELETE FROM {target} WHERE NOT {is_live}"))
        position = replace(position, rows=position.rows and position.live_rows)
    if layout.position.types and not layout.position.key:
        # The feed has just gained its key. A row of the copy that lacks one is no longer in the source.
        lacks_key = " OR ".join(f"{{column{n}}} IS NULL" for n in range(len(layout.keys)))
        also.append(layout.on(work).bind("erase_keyless", f"DELETE FROM {{target}} WHERE {lacks_key}"))
        position = replace(position, rows=None)
    of_changes = [*recognised.notices, *schema.notices]
    notices = [*of_changes, *misfit_notices(staging)]
    if not (read or layout.exists):
        notices.append(FOUND_EMPTY)
    position = merge.commit(position, [*also, *notice_inserts(work, copy.name, notices)])

    inserted = merge.changes["inserted"] + merge.changes["restored"]
    changes = as_sentences(of_changes)
    return Loaded(
        read,
        inserted,
        merge.changes.total() - inserted,
        position.live_rows,
        schema.added,
        [],
        staging.misfits,
        [*changes, recognised.difference] if recognised.difference else changes,
        schema.retained,
    ), position


def _position_after(merge: Merge, reached: int | str | None) -> Position:
    layout, changes = merge.layout, merge.changes
    return replace(
        layout.reaching(reached),
        # It is not known how many rows a key had that the copy has twice.
        rows=None if changes["repeated"] else layout.rows + changes["inserted"],
        live_rows=layout.live_rows + changes["inserted"] + changes["restored"],
        unchanged_read=merge.staging.next_read,
        misfit_columns=sorted({*layout.position.misfit_columns, *merge.staging.misfits}),
        checks=checks_after(merge),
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
