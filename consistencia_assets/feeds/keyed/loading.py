"""The load of a feed that has a key: it reads what is new in the source, and merges that into the copy.

A load deletes no row that has left the source, because it does not read the whole source. Only a proof does that.

The *cursor* is the column by which a load tells which rows are new. `reached` is its highest value that was loaded, as
an integer, and a load does not read the rows *behind* that. To *stage* rows is to read them from the source into a work
table. A *misfit* is a value that the copy cannot hold, and a *notice* is a message that is stored with the write and
alerted once. A *check* is a rule of the user's, and the position keeps the count of the rows that fail it.
"""

from dataclasses import replace

from consistencia_assets.compare.tables.sides import fetch_keys
from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.checking import run_checks
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.notices import as_sentences, notice_inserts
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.writing import Statement, remove_marked_rows, remove_rows, retry_if_overtaken
from consistencia_assets.feeds.keyed.merging import Merge, plan_merge
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.buckets import require_buckets_of_this_key
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.feeds.table.identity import require_same_source
from consistencia_assets.feeds.table.inspecting import read_layout
from consistencia_assets.feeds.table.keys import is_key_known_unique, require_unique_keys
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.mass_deletion import refuse_loss_of_most_rows
from consistencia_assets.feeds.table.misfits import misfit_notices
from consistencia_assets.feeds.table.schema_changes import find_schema_changes, remove_unwanted_values
from consistencia_assets.feeds.table.staging import stage_new_rows
from consistencia_assets.feeds.table.writing import commit_staging, empty_source_notices
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Selection
from consistencia_assets.warehouse.interface import Identifier, Query
from consistencia_assets.warehouse.sql import fragment, join_with
from consistencia_assets.warehouse.work import WorkArea


def load_new_rows(systems: Systems, work: WorkArea, run: Run, copy: TableCopy) -> Loaded:
    """Loads the rows from the cursor on, or every row if there is no cursor, and then runs the feed's checks."""
    loaded, position = _merge_new_rows(systems, work, run, copy)
    if position.rows is None:
        # The merge could not tell the copy's new size, so the copy is counted.
        loaded = replace(loaded, rows=read_layout(systems, copy).live_rows)
    return replace(loaded, checks=run_checks(systems, run, copy, position))


@retry_if_overtaken
def _merge_new_rows(systems: Systems, work: WorkArea, run: Run, copy: TableCopy) -> tuple[Loaded, Position]:
    """Stages the new rows and writes them to the copy. Returns what was loaded, and the position stored with it.

    It runs again if another load of the feed commits first.
    """
    layout = read_layout(systems, copy)
    # A copy with rows whose position names no key has lost its position, so `key` may have changed unnoticed. The rows
    # must still be in the partitions, or buckets, in which the declared key would look for them.
    if layout.is_partitioned_by_key and layout.rows and not layout.position.key:
        require_buckets_of_this_key(work, layout)
    source = require_same_source(systems, work, layout)
    # `reached` is None without a cursor or before a first load. `highest_cursor` is the source's highest value. It is
    # known only if the whole source had to be read just now, as when its table has moved or was made again.
    if isinstance(layout.reached, int) and source.highest_cursor is not None:
        # A table that was restored from a backup gives out ids and times again that `reached` has already passed, so
        # the load goes back to the table's own highest value.
        layout = replace(layout, reached=min(layout.reached, source.highest_cursor))

    # `start` is `reached`, or None if every row must be read, as after a change of the columns.
    since = layout.cursor.since(layout.start) if layout.cursor and isinstance(layout.start, int) else None
    staging = stage_new_rows(systems, work, layout, since)
    # Reading no row means that the source is empty, unless it has rows behind the cursor.
    if layout.live_rows and not staging.rows_read and not (since and _source_has_rows(systems, layout)):
        refuse_loss_of_most_rows(copy, layout.live_rows, layout.live_rows, is_source_empty=True)
    merge, schema = plan_merge(work, staging, trusts_buckets=True), find_schema_changes(work, layout)
    if since and merge.changes["updated"] and not is_key_known_unique(layout):
        _require_updates_are_not_duplicates(systems, work, merge)

    position = replace(source.recorded_in(_position_after(systems, merge)), former_columns=schema.former_columns)
    statements: list[Statement] = [*merge.statements, *remove_unwanted_values(systems, layout, schema)]
    if schema.unwanted:
        # The columns that the user no longer wants are set to NULL in every row, which may change any check's count.
        position = position.with_outdated_checks()
    if copy.erases and layout.rows > layout.live_rows:
        # The copy still has rows that were marked before the feed had `deletes: erase`. Only its live rows will stay.
        statements.append(remove_marked_rows(copy.target))
        position = replace(position, rows=None if position.rows is None else position.live_rows)
    if layout.position.types and not layout.position.key:
        # The last load recorded columns and no key, so the feed has just gained its key. The copy's rows with a NULL
        # key are out of date: if the source still had one, staging would have refused it.
        statements.append(_remove_rows_with_null_key(layout))
        position = replace(position, rows=None)
    change_notices = [*source.notices, *schema.notices]
    notices = [*change_notices, *misfit_notices(staging), *empty_source_notices(staging)]
    position = commit_staging(
        systems, staging, [*statements, *notice_inserts(systems, run, copy.name, notices)], position
    )

    # A restored row is one that was marked as deleted and is back.
    inserted, sentences = merge.changes["inserted"] + merge.changes["restored"], as_sentences(change_notices)
    if source.difference:
        # The source's table was made again, and this text says how it differs from the copy.
        sentences.append(source.difference)
    loaded = Loaded(
        read=staging.rows_read,
        inserted=inserted,
        updated=merge.changes.total() - inserted,
        rows=position.live_rows,
        added_columns=schema.added,
        misfits=staging.misfits,
        changes=sentences,
        retained_columns=schema.retained,
    )
    return loaded, position


def _position_after(systems: Systems, merge: Merge) -> Position:
    """The position once the merge is written."""
    layout, staging, changes = merge.layout, merge.staging, merge.changes
    position = replace(
        layout.position_at(layout.start if staging.highest_cursor is None else staging.highest_cursor),
        # A repeated key is one that the copy had more than once. It is not known how often, so the size is unknown.
        rows=None if changes["repeated"] else layout.rows + changes["inserted"],
        live_rows=layout.live_rows + changes["inserted"] + changes["restored"],
        # The checksum by which the next load can see that nothing is new.
        unchanged_read=staging.next_checksum,
        misfit_columns=sorted({*layout.position.misfit_columns, *staging.misfits}),
    )
    if not layout.is_up_to_date:
        # The declaration or the columns have changed, so no stored count can be trusted.
        return position.with_outdated_checks()
    return position.with_outdated_checks(
        [check.name for check in layout.copy.checks if _may_change_count(systems, check, merge)]
    )


def _may_change_count(systems: Systems, check: Check, merge: Merge) -> bool:
    """Whether the merge may change a check's stored count, because it writes or replaces a row that fails the check."""
    state = merge.layout.position.checks.get(check.name)
    # `state` has the check's stored count of `failing` rows. Its `holds_for` is None if that count is already outdated.
    # An outdated count, like a missing one, is made again anyway.
    if not (merge.changes and state and state["holds_for"]):
        return False
    try:
        if check.count_failing(systems, merge.new_rows):
            return True
        return bool(state["failing"] and merge.replaces_rows and check.count_failing(systems, merge.replaced_rows))
    except ConsistenciaError:
        # The condition may name a column that only the copy has. A count over the whole copy can still be made.
        return True


def _remove_rows_with_null_key(layout: Layout) -> Query:
    is_null = [fragment("{{ name }} IS NULL", name=Identifier(column.name)) for column in layout.key_columns]
    return remove_rows(layout.copy.target, join_with(" OR ", is_null))


def _key_selection(layout: Layout) -> Selection:
    """Asks the source for the columns of the key alone."""
    return replace(layout.selection, columns=layout.selection.columns[: len(layout.keys)])


def _source_has_rows(systems: Systems, layout: Layout) -> bool:
    """Whether the source has any row, also behind the cursor."""
    return any(batch.num_rows for batch in layout.copy.source.batches(systems, _key_selection(layout)))


def _require_updates_are_not_duplicates(systems: Systems, work: WorkArea, merge: Merge) -> None:
    """Looks the updated keys up in the source, and refuses them if one is there twice.

    A second row with the same key looks like an update when the first row is behind the cursor.
    """
    layout, selection = merge.layout, _key_selection(merge.layout)
    keys = fetch_keys(work, work.build("updated_keys", merge.replaced_keys), len(layout.keys))
    batches = layout.copy.source.batches(systems, selection, keys)
    require_unique_keys(work, layout, work.load(replace(selection.schema, name="updated_keys_in_source"), batches))
