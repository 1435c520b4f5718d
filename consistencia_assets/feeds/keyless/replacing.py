"""Loads a table that has no key: its copy is replaced whole, in one transaction with the feed's position."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.checking import store_position
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.notices import as_sentences, notice_inserts
from consistencia_assets.feeds.copy.position import Position, Shortfall, outdated
from consistencia_assets.feeds.keyed.deletions import GUARDED_FROM_ROWS, require_deletions_accepted
from consistencia_assets.feeds.keyed.loading import FOUND_EMPTY
from consistencia_assets.feeds.keyed.merging import Merge
from consistencia_assets.feeds.keyless.multiset import count_shared_rows
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.identity import recognise_source
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.misfits import misfit_notices
from consistencia_assets.feeds.table.schema_changes import SchemaChanges
from consistencia_assets.feeds.table.staging import Staging, stage_what_is_new
from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Insert, Query


@dataclass(frozen=True)
class Replaced:
    loaded: Loaded
    # As the copy is afterwards. STAGED has its columns.
    layout: Layout
    # Whether the source was as the last load read it, so that what differed had been changed in the copy.
    was_mended: bool = False


@dataclass(frozen=True)
class _Replacement(Merge):
    has_changed: bool = False

    def _statements(self) -> Iterator[Query]:
        if self.has_changed and self.layout.live_rows:
            # BigQuery bills nothing for a DELETE that has no condition.
            condition = "TRUE" if self.layout.live_rows == self.layout.rows else "{is_live}"
            yield self.work.bind("delete_all", f"DELETE FROM {{target}} WHERE {condition}")
        if self.has_changed and self.staging.rows:
            yield self._insert()

    @property
    def replaces(self) -> bool:
        return False

    def _written(self) -> str:
        return "{incoming} AS incoming"


def replace_copy(work: WorkArea, copy: Copy, *, is_a_proof: bool) -> Replaced:
    """A proof fills STAGED even if the source has not changed, since it compares the copy with those rows."""
    layout = Layout.of(work, copy)
    recognised, before = recognise_source(work, layout), layout.position
    forgetful = replace(layout, position=replace(before, unchanged_read=None))
    staging = stage_what_is_new(work, forgetful if is_a_proof else layout, copy.source, None)
    layout = replace(staging.layout, position=before)
    staging, read = replace(staging, layout=layout), staging.rows + staging.unchanged_rows
    if staging.unchanged_rows:
        rows = shared = layout.live_rows
    else:
        rows, shared = staging.rows - staging.misfit_rows, count_shared_rows(work, staging)
    inserted, removed = rows - shared, layout.live_rows - shared
    largest = max(layout.live_rows, before.largest_since_proof)
    shortfall = Shortfall(source_rows=read, lacking=removed)
    if not staging.unchanged_rows and _must_wait(layout, largest, shortfall, is_a_proof=is_a_proof):
        return _keep_copy(work, staging, largest, shortfall if is_a_proof else None)

    schema = SchemaChanges.of(work, layout)
    has_changed = bool(inserted or removed) or any(column.is_new for column in layout.columns)
    position = replace(
        recognised.noted_in(layout.reaching(None)),
        rows=layout.rows - layout.live_rows + rows,
        live_rows=rows,
        unchanged_read=staging.next_read,
        former_columns=schema.former_columns,
        misfit_columns=before.misfit_columns if staging.unchanged_rows else sorted(staging.misfits),
        checks=outdated(before.checks, before.checks if has_changed or schema.notices else ()),
        largest_since_proof=rows if is_a_proof or copy.accepts_deletions else max(largest, rows),
        shortfall=None,
    )
    of_changes = [*recognised.notices, *schema.notices]
    notices = [*of_changes, *misfit_notices(staging), *([] if read or layout.exists else [FOUND_EMPTY])]
    was_mended = has_changed and layout.is_up_to_date and staging.next_read == before.unchanged_read
    if was_mended and inserted + removed >= work.systems.settings.alert_min:
        notices.append(_mended(inserted, removed))
    also: list[Query | Insert] = [*schema.statements(work, layout), *notice_inserts(work, copy.name, notices)]
    position = _Replacement(work, staging, has_changed=has_changed).commit(position, also)

    loaded = Loaded(read, rows=rows, added_columns=schema.added, retained_columns=schema.retained)
    changes = as_sentences(of_changes)
    loaded = replace(loaded, inserted=inserted, removed=removed, misfits=staging.misfits, changes=changes)
    columns = tuple(replace(column, is_new=False, is_widened=False) for column in layout.columns)
    return Replaced(loaded, replace(layout, columns=columns, position=position), was_mended)


def _must_wait(layout: Layout, largest: int, now: Shortfall, *, is_a_proof: bool) -> bool:
    """With no key, an update looks like a deletion and an insert. So the guards go by how much the table shrinks."""
    copy, lost, earlier = layout.copy, largest - now["source_rows"], layout.position.shortfall
    if copy.accepts_deletions or now["source_rows"] >= layout.live_rows:
        return False
    if lost > largest / 2 and (largest >= GUARDED_FROM_ROWS or not now["source_rows"]):
        require_deletions_accepted(copy, lost, largest)

    def is_large(rows: int) -> bool:
        return rows >= GUARDED_FROM_ROWS and rows > largest / 10

    if is_a_proof and earlier and earlier["lacking"]:
        # A source that is regaining its rows is still being reloaded.
        is_regaining = now["lacking"] < 0.99 * earlier["lacking"]
        return is_large(lost) and (is_regaining or is_large(earlier["source_rows"] - now["source_rows"]))
    return is_large(lost)


def _keep_copy(work: WorkArea, staging: Staging, largest: int, proved: Shortfall | None) -> Replaced:
    """Writes no row, and tells of it once. Only what a proof saw can be confirmed by the next one."""
    layout, lost = staging.layout, largest - staging.rows
    before, name = layout.position, layout.copy.name
    notice = Notice(
        headline=f"its source has shrunk by {count_of(lost, 'row')}, so the copy was not replaced",
        type="failure",
        details=("Nothing is loaded until the rows are back, or two proofs agree that they are gone.",),
        step=f"see whether the source is being reloaded. If it is not: consistencia run {name} --accept-deletions",
    )
    position = replace(before, shortfall=proved or before.shortfall or Shortfall(source_rows=staging.rows, lacking=0))
    if position != before:
        store_position(work, layout.copy, position, [] if before.shortfall else [notice])
    stored = Position.beside(work, layout.copy.target)
    return Replaced(Loaded(staging.rows, rows=layout.live_rows, held=lost), replace(layout, position=stored))


def _mended(missing: int, surplus: int) -> Notice:
    return Notice(
        headline=f"a proof mended {count_of(missing + surplus, 'row')}",
        details=(f"By kind: missing ({missing:,}), surplus ({surplus:,}).",),
        step="see what else writes to the copy, since its source has not changed",
    )
