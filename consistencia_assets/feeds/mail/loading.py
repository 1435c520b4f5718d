"""The second half of a mail feed's load: it stores an `Intake`.

The copy, the journal, the kept rows, the quarantine and the position all change in one transaction.

An *intake* is what was downloaded and decided. The *journal* is the feed's record of each mail and file that it has
seen. The *kept rows* are a table beside the copy with the rows of those files. A *rejection* is a file or a row that
goes to the quarantine, and a *notice* is a message that is alerted once.
"""

from collections.abc import Sequence
from dataclasses import replace

from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.column_changes import ColumnChanges, empty_columns
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.writing import Statement, commit, remove_marked_rows
from consistencia_assets.feeds.mail.accounting import count_attachments, describe_attachments
from consistencia_assets.feeds.mail.columns import read_columns
from consistencia_assets.feeds.mail.intake import Intake, MailState
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.feeds.mail.quarantine import list_quarantine
from consistencia_assets.feeds.mail.rejections import NewRejections
from consistencia_assets.feeds.mail.row_changes import plan_row_changes
from consistencia_assets.feeds.mail.tables import build_tables
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.work import WorkArea

_STAYS_IN_THE_REPORT = (
    f"A row that was quarantined earlier keeps the cells of an emptied column in the report's table {QUARANTINE.name}."
    " docs/how-to/remove-data.md has the statement that deletes them."
)


def preview_intake(systems: Systems, work: WorkArea, intake: Intake) -> Loaded:
    """What a dry run reports in place of a load: only what would be quarantined."""
    rejected = _find_new_rejections(systems, work, intake)
    in_quarantine = list_quarantine(systems, intake.state.copy.name, intake.state.journal)
    return Loaded(rejected=rejected.by_error, in_quarantine=in_quarantine)


def write_intake(systems: Systems, work: WorkArea, run: Run, intake: Intake) -> tuple[Loaded, MailState]:
    """Stores the intake. Returns what was loaded, and the state that the warehouse then holds."""
    state, download = intake.state, intake.download
    copy, columns, journal = state.copy, state.columns, state.journal
    position = replace(state.position, reached=intake.reached)
    if not intake.has_news:
        # No mail has come.
        state = commit_state(systems, state, _erase_marked_rows(systems, state), position)
        return Loaded(rows=position.live_rows, in_quarantine=list_quarantine(systems, copy.name, journal)), state

    attachments = count_attachments(journal, download.mail_ids, intake.loaded_before)
    column_changes, rejected = _find_column_changes(state), _find_new_rejections(systems, work, intake)
    statements: list[Statement] = list(journal.statements(work))
    inserted = updated = 0
    # Rows are compared only if some may change. `changed_files` are the files whose rows in the copy may have to, and
    # `drops_kept_rows` means that some files' rows must leave the kept rows, as when their mail has been deleted.
    # `has_new_key` means that the declared key columns have changed since the last load.
    if intake.changed_files or intake.drops_kept_rows or state.has_new_key or not columns.copy_exists:
        tables = build_tables(work, columns, journal, download, asked_for=intake.changed_files)
        changes = plan_row_changes(work, tables, is_a_proof=False, has_new_key=state.has_new_key)
        keep_only = tables.files if intake.drops_kept_rows else None
        statements += KeptRows(copy).statements(work, keep_only=keep_only, add=download.rows)
        statements += changes.statements(systems)
        position, inserted, updated = changes.applied_to(position), changes.inserted, changes.updated
    statements += _erase_marked_rows(systems, state)
    statements += empty_columns(systems, copy, column_changes.unwanted)
    statements += rejected.inserts(systems, run)
    statements += notice_inserts(systems, run, copy.name, column_changes.notices, rejected.by_error)
    if column_changes.unwanted:
        # Columns that are no longer declared were set to NULL, so the rows that fail the user's checks must be counted
        # again.
        position = position.with_outdated_checks()
    types = {column.name: column.type for column in columns.values}
    state = commit_state(
        systems, state, statements, replace(position, scope=copy.scope, key=state.key_names, types=types)
    )

    loaded = Loaded(
        read=sum(journal.files[its_hash].rows for its_hash in download.file_hashes),
        inserted=inserted,
        updated=updated,
        rows=position.live_rows,
        added_columns=column_changes.added,
        rejected=rejected.by_error,
        changes=_describe_changes(systems, attachments, column_changes),
        attachments=attachments,
        in_quarantine=list_quarantine(systems, copy.name, journal),
    )
    return loaded, state


def commit_state(systems: Systems, state: MailState, statements: Sequence[Statement], position: Position) -> MailState:
    """Gives the copy any columns that it lacks, runs the statements and stores the position. Returns the new state."""
    table_change = state.columns.table_change
    stored = commit(systems, state.copy, table_change, statements, before=state.position, after=position)
    columns = read_columns(systems, state.copy) if table_change.added.columns else state.columns
    return MailState(stored, columns, state.journal)


def _find_column_changes(state: MailState) -> ColumnChanges:
    """The declared columns that the copy lacks, and those that the last load copied and are no longer declared."""
    columns = state.columns
    were_copied = {name.lower() for name in state.position.types}
    added = [column.name for column in columns.lacking if column in columns.declared] if columns.copy_exists else []
    return ColumnChanges(added=added, unwanted=[name for name in columns.others if name.lower() in were_copied])


def _find_new_rejections(systems: Systems, work: WorkArea, intake: Intake) -> NewRejections:
    """The intake's rejections that the report's quarantine table does not have yet.

    Only the files that are still quarantined count. An error that a later mail of this intake corrected is no news.
    """
    still_quarantined = {file.hash for file in intake.state.journal.quarantined_files}
    return intake.rejections.find_new(systems, work, still_quarantined)


def _erase_marked_rows(systems: Systems, state: MailState) -> list[Query]:
    """With `deletes: erase`, the statement that removes the rows which are marked as deleted, if there are any.

    There are some if the table has more rows than are live. Its size costs no query.
    """
    copy = state.copy
    if copy.erases and state.columns.copy_exists and systems.warehouse.size(copy.target) != state.position.live_rows:
        return [remove_marked_rows(copy.target)]
    return []


def _describe_changes(systems: Systems, attachments: dict[str, int], column_changes: ColumnChanges) -> list[str]:
    sentences = [f"New mail had {describe_attachments(attachments)}"] if attachments else []
    for notice in column_changes.notices:
        sentences += notice.details
    if column_changes.unwanted and systems.report_dataset.is_adopted(QUARANTINE):
        sentences.append(_STAYS_IN_THE_REPORT)
    return sentences
