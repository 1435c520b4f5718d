"""The load of a feed that has no key: it replaces the whole copy, in one transaction with the feed's position.

To *stage* rows is to read them from the source into a work table. A *misfit* is a value that the copy cannot hold, and
its row is not loaded. A *notice* is a message that is stored with the write and alerted once. A `Shortfall` records a
source that has shrunk so much that the copy was kept: the rows that it had, and how many of the copy's rows a proof
found `lacking` in it. A `Layout` has the copy's columns, its size and its stored position.
"""

from dataclasses import dataclass, replace

from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.notices import as_sentences, notice_inserts
from consistencia_assets.feeds.copy.position import Shortfall, read_position
from consistencia_assets.feeds.copy.writing import Statement, remove_rows, store_position
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.identity import require_same_source
from consistencia_assets.feeds.table.inspecting import read_layout
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.mass_deletion import are_rows_coming_back, is_large_loss, refuse_loss_of_most_rows
from consistencia_assets.feeds.table.misfits import misfit_notices
from consistencia_assets.feeds.table.row_hashes import count_shared_rows
from consistencia_assets.feeds.table.schema_changes import find_schema_changes, remove_unwanted_values
from consistencia_assets.feeds.table.staging import Staging, stage_new_rows
from consistencia_assets.feeds.table.writing import commit_staging, empty_source_notices, insert_rows
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, Relation
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Replacement:
    """The outcome of `replace_copy`."""

    loaded: Loaded
    # The columns and the position of the copy afterwards.
    layout: Layout
    # The source's rows as they were read. A proof compares the copy with them.
    staged_rows: Relation
    # Whether the source had not changed since the last load, and yet the copy differed. Something else has then written
    # to the copy, so replacing it was a repair.
    was_a_repair: bool = False


def replace_copy(systems: Systems, work: WorkArea, run: Run, copy: TableCopy, *, is_a_proof: bool) -> Replacement:
    """Reads the whole source, and replaces the copy's rows if they differ, unless the source has shrunk too much.

    A proof stages the rows even if the source has not changed, because it goes on to compare the copy with them.
    """
    layout = read_layout(systems, copy)
    source = require_same_source(systems, work, layout)
    staging = stage_new_rows(systems, work, layout, since=None, even_if_unchanged=is_a_proof)
    layout, before = staging.layout, layout.position
    largest_size = max(layout.live_rows, before.largest_since_proof)
    if staging.unchanged_rows:
        # A checksum showed that the source has the same rows as at the last load, so nothing was staged.
        new_size, inserted, removed = layout.live_rows, 0, 0
    else:
        new_size, shared = staging.row_count - staging.misfit_rows, count_shared_rows(work, staging)
        inserted, removed = new_size - shared, layout.live_rows - shared
        shortfall = Shortfall(source_rows=staging.row_count, lacking=removed)
        if _must_keep_copy(layout, largest_size, shortfall, is_a_proof=is_a_proof):
            return _keep_copy(systems, run, staging, largest_size, shortfall if is_a_proof else None)

    schema = find_schema_changes(work, layout)
    has_changed = bool(inserted or removed) or any(column.is_new for column in layout.columns)
    position = replace(
        source.recorded_in(layout.position_at(None)),
        # Rows that are marked as deleted are not replaced.
        rows=layout.rows - layout.live_rows + new_size,
        live_rows=new_size,
        unchanged_read=staging.next_checksum,
        former_columns=schema.former_columns,
        misfit_columns=before.misfit_columns if staging.unchanged_rows else sorted(staging.misfits),
        # Once a proof or the user has accepted the new size, later losses are measured from it.
        largest_since_proof=new_size if is_a_proof or copy.accepts_deletions else max(largest_size, new_size),
        shortfall=None,
    )
    # The position has the last count of each of the user's checks, and a change of rows or columns outdates those.
    if has_changed or schema.notices:
        position = position.with_outdated_checks()
    change_notices = [*source.notices, *schema.notices]
    notices = [*change_notices, *misfit_notices(staging), *empty_source_notices(staging)]
    # Equal checksums mean that the source has the rows that the last load read, and `is_up_to_date` that the
    # declaration and the columns are the same too. Only a write by someone else can then have made the copy differ.
    was_a_repair = has_changed and layout.is_up_to_date and staging.next_checksum == before.unchanged_read
    if was_a_repair and inserted + removed >= systems.settings.alert_min:
        notices.append(_notice_of_repair(inserted, removed))
    statements: list[Statement] = [
        *(_replace_live_rows(staging) if has_changed else []),
        *remove_unwanted_values(systems, layout, schema),
        *notice_inserts(systems, run, copy.name, notices),
    ]
    position = commit_staging(systems, staging, statements, position)

    loaded = Loaded(
        read=staging.rows_read,
        inserted=inserted,
        removed=removed,
        rows=new_size,
        added_columns=schema.added,
        retained_columns=schema.retained,
        misfits=staging.misfits,
        changes=as_sentences(change_notices),
    )
    # The write has added and widened the columns.
    written_columns = tuple(replace(column, is_new=False, is_widened=False) for column in layout.columns)
    return Replacement(loaded, replace(layout, columns=written_columns, position=position), staging.rows, was_a_repair)


def _replace_live_rows(staging: Staging) -> list[Query]:
    """The statements that put the staged rows in place of the copy's live rows."""
    layout, statements = staging.layout, []
    if layout.live_rows:
        # BigQuery bills nothing for a DELETE of every row.
        condition = "TRUE" if layout.live_rows == layout.rows else "_deleted_at IS NULL"
        statements.append(remove_rows(layout.copy.target, Fragment(condition)))
    if staging.row_count:
        statements.append(insert_rows(layout, staging.incoming_rows))
    return statements


def _must_keep_copy(layout: Layout, largest_size: int, now: Shortfall, *, is_a_proof: bool) -> bool:
    """Whether the source has shrunk so much that the copy must stay as it is. A still larger loss raises `Refused`.

    With no key, an update looks like a deletion and an insert. So this cannot count deleted rows, and goes by how
    much the source has shrunk from `largest_size`, the copy's largest size since the last proof.
    """
    copy, earlier = layout.copy, layout.position.shortfall
    if copy.accepts_deletions or now["source_rows"] >= layout.live_rows:
        return False
    lost = largest_size - now["source_rows"]
    refuse_loss_of_most_rows(copy, lost, largest_size, is_source_empty=not now["source_rows"])
    if not is_large_loss(lost, largest_size):
        return False
    if is_a_proof and earlier and earlier["lacking"]:
        # The last proof saw a loss too. This proof confirms it, so the copy is replaced, unless the source has since
        # lost many more rows or is getting the lost ones back.
        has_shrunk_further = is_large_loss(earlier["source_rows"] - now["source_rows"], largest_size)
        return has_shrunk_further or are_rows_coming_back(earlier["lacking"], now["lacking"])
    return True


def _keep_copy(
    systems: Systems, run: Run, staging: Staging, largest_size: int, seen_by_proof: Shortfall | None
) -> Replacement:
    """Writes no row, records the shortfall in the position, and alerts about it the first time.

    `seen_by_proof` is None for a load. Only what a proof saw can be confirmed by the next proof.
    """
    layout, lost = staging.layout, largest_size - staging.row_count
    copy, before = layout.copy, layout.position
    notice = Notice(
        headline=f"its source has shrunk by {count_of(lost, 'row')}, so the copy was not replaced",
        type="failure",
        details=("Nothing is loaded until the rows are back, or two proofs agree that they are gone.",),
        step=f"see whether the source is being reloaded. If it is not: consistencia run {copy.name} --accept-deletions",
    )
    # A load does not overwrite what a proof saw. If a load is the first to see the loss, `lacking` is 0, which the next
    # proof does not take for a confirmation.
    shortfall = seen_by_proof or before.shortfall or Shortfall(source_rows=staging.row_count, lacking=0)
    if shortfall != before.shortfall:
        store_position(systems, run, copy, replace(before, shortfall=shortfall), [] if before.shortfall else [notice])
    layout = replace(layout, position=read_position(systems.warehouse, copy.target))
    return Replacement(Loaded(read=staging.row_count, rows=layout.live_rows, held=lost), layout, staging.rows)


def _notice_of_repair(missing: int, surplus: int) -> Notice:
    return Notice(
        headline=f"a proof mended {count_of(missing + surplus, 'row')}",
        details=(f"By kind: missing ({missing:,}), surplus ({surplus:,}).",),
        step="see what else writes to the copy, since its source has not changed",
    )
