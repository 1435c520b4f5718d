"""Repairs a copy by key: it reloads the keys that the engine found wrong, and has the engine compare them again.

To *stage* rows is to read them from the source into a work table. An *attempt* here is one try at the whole repair. It
is *overtaken* when another load of the feed commits while it runs, and it then starts again. A row that the source
lacks is *held*, and not deleted yet, if so many are gone that the source may be in the middle of a reload. A *notice*
is a message that is stored with the write and alerted once. A *misfit* is a value that the copy's column cannot hold.

A `Layout` has the source's columns, the copy's, and the feed's position, as they were before the attempt. A `listing`
here is the table of findings with its counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.sides import TableFindings, TableSides, fetch_keys
from consistencia_assets.core.errors import SystemFault, TooFewReplicas
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.repaired_keys import record_repairs
from consistencia_assets.feeds.copy.writing import Statement, require_not_overtaken, retry_if_overtaken
from consistencia_assets.feeds.keyed.deletions import (
    Deletions,
    delete_keys,
    find_gone_keys,
    judge_deletions,
    notice_of_held_rows,
)
from consistencia_assets.feeds.keyed.merging import Merge, plan_merge
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.identity import require_same_source
from consistencia_assets.feeds.table.inspecting import read_layout
from consistencia_assets.feeds.table.keys import null_key_refusal
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.misfits import misfit_notices
from consistencia_assets.feeds.table.sides import StagedRows
from consistencia_assets.feeds.table.staging import Staging, stage_rows
from consistencia_assets.feeds.table.writing import commit_staging
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, union_all
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class RepairOutcome:
    """What is still wrong after a repair, and why."""

    # The engine's findings on the keys that still differ.
    remaining: TableFindings
    # These two explain some of that: the number of rows whose deletion waits for the next proof, and for each column
    # the number of values that the copy cannot hold.
    held: int = 0
    misfits: dict[str, int] = field(default_factory=dict)


def repair_copy(
    systems: Systems,
    work: WorkArea,
    run: Run,
    copy: TableCopy,
    sides: TableSides,
    found: TableFindings,
    open_gaps: Relation | None,
    earlier_sizes: Sequence[int],
) -> RepairOutcome:
    """Writes the source's present row for each key that got a second look, and deletes those that the source lacks.

    `found` is what the engine found in `sides`, and `open_gaps` is None if the feed has none. `earlier_sizes` has
    earlier sizes of the copy, against which a deletion is also measured to decide whether it is held.
    """
    assert found.second_look, "A finding or an open gap always gets a second look."
    looked_up, findings, record_key = found.second_look.lookup.keys, found.listing.findings, sides.key.text
    # An attempt can be overtaken after it has committed. The next attempt must not alert about the held rows again.
    has_alerted_held_rows = False

    @retry_if_overtaken
    def attempt() -> RepairOutcome:
        """One try, from reading the keys in the source to comparing them again."""
        nonlocal has_alerted_held_rows
        layout = read_layout(systems, copy)
        # `no_key` counts each side's rows that have NULL in their key. Those of the source cannot be loaded by key.
        counts, null_keys = found.counts, found.listing.outcomes.get("no_key")
        if null_keys and null_keys["source_rows"]:
            raise null_key_refusal(layout, null_keys["source_rows"])
        _require_unchanged_source(systems, work, layout)
        staging, is_from_every_replica = _stage_keys(systems, work, layout, looked_up)
        gone = find_gone_keys(work, staging, looked_up, record_key)
        if is_from_every_replica:
            sizes = [counts.target_rows, *earlier_sizes]
            deletions = judge_deletions(work, copy, gone, open_gaps, sizes, is_source_empty=not counts.source_rows)
        else:
            counts, deletions = _noting_unconfirmed_deletions(counts, copy, gone.row_count), Deletions()
        if has_alerted_held_rows:
            deletions = replace(deletions, newly_held=0)
        # Every partition of the copy is searched, since someone may have written a row to the wrong one.
        merge = plan_merge(work, staging, trusts_buckets=False)
        position = _commit_repair(systems, work, run, merge, deletions, findings, record_key)
        has_alerted_held_rows |= bool(deletions.newly_held)

        # The copy is compared with the rows as they were staged. A live source has moved on since, so a row that keeps
        # changing would never match it.
        staged = replace(sides, source=replace(sides.source, side=StagedRows(layout, staging.rows)))
        second_look = Engine(work, staged).judge(staged.look_up_stored(looked_up))
        listing, live_rows = staged.list_findings(found.first_pass, second_look), sides.target.count()
        require_not_overtaken(systems, copy, position)
        counts = replace(counts, target_rows=live_rows, kinds=listing.kinds, by_column=listing.by_column)
        remaining = TableFindings(counts, listing, found.first_pass, second_look)
        return RepairOutcome(remaining, deletions.held, staging.misfits)

    return attempt()


def _require_unchanged_source(systems: Systems, work: WorkArea, layout: Layout) -> None:
    """Stops the repair if the source's columns have changed, or its table was swapped, since this run's load."""
    copy = layout.copy
    if any(column.is_new or column.is_widened for column in layout.columns):
        message = f"The columns of {copy.source.label} or {copy.target} changed during the run. Run it again."
        raise SystemFault(copy.source.system, message, transient=True)
    require_same_source(systems, work, layout)


def _stage_keys(systems: Systems, work: WorkArea, layout: Layout, looked_up: WorkTable) -> tuple[Staging, bool]:
    """Stages the source's rows for the keys. Also returns whether every replica of the source answered.

    If one did not, it may have a row that the others lack, so no row may be deleted from the copy.
    """
    source, keys = layout.copy.source, fetch_keys(work, looked_up, len(layout.keys))
    try:
        return stage_rows(systems, work, layout, source.for_deletions(), keys), True
    except TooFewReplicas:
        return stage_rows(systems, work, layout, source, keys), False


def _commit_repair(
    systems: Systems,
    work: WorkArea,
    run: Run,
    merge: Merge,
    deletions: Deletions,
    findings: Relation,
    record_key: Fragment,
) -> Position:
    """Writes and deletes the rows, in one transaction with the record of the repair. Returns the stored position.

    `findings` is the engine's, and `record_key` is its SQL for a whole key as one text, by which `findings` names a
    row.
    """
    staging, layout, copy = merge.staging, merge.layout, merge.layout.copy
    position = replace(layout.position, misfit_columns=sorted(staging.misfits))
    statements: list[Statement] = list(merge.statements)
    notices = [notice_of_held_rows(copy, deletions.held)] if deletions.newly_held else []
    notices += misfit_notices(staging)

    changed_keys = []
    if merge.changes:
        template = "SELECT {{ record_key }} AS record_key FROM {{ written }}"
        changed_keys.append(sql(template, record_key=record_key, written=merge.written_keys))
        # `unchanged_read` is a checksum of the rows that the last load read, and the copy may no longer have those. If
        # the source goes back to them, the next load must not skip them as unchanged.
        position = replace(position, unchanged_read=None)
    if deletions.keys:
        statements.append(delete_keys(systems, layout, deletions.keys))
        changed_keys.append(sql("SELECT record_key FROM {{ deleted }}", deleted=deletions.keys))
    if changed_keys:
        # Rows change, so the copy's size and the rows that fail the user's checks must be counted again.
        position = replace(position.with_outdated_checks(), rows=None)
        # `confirmed` counts the deleted rows that an earlier proof held and alerted, so that they cause no new alert.
        record = record_repairs(systems, work, run, copy.name, findings, union_all(changed_keys), deletions.confirmed)
        statements += record.inserts
        notices += record.notices
    return commit_staging(systems, staging, [*statements, *notice_inserts(systems, run, copy.name, notices)], position)


def _noting_unconfirmed_deletions(counts: Counts, copy: TableCopy, gone: int) -> Counts:
    """The counts, with a note in their coverage if some rows seem to be gone and were not deleted."""
    if not (gone and counts.coverage):
        return counts
    note = (
        f"{copy.source.label} seems to lack {count_of(gone, 'row')}, but a replica that may have the data did not"
        " answer. No row was deleted from the copy. The next proof that reaches every replica decides."
    )
    return replace(counts, coverage=counts.coverage.model_copy(update={"notes": [*counts.coverage.notes, note]}))
