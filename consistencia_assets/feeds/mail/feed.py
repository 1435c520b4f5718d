"""The feed of a mailbox.

The *journal* is the feed's record of each mail and file that it has seen, and the *kept rows* are a table with the rows
of those files. From the two follow the *wanted rows*, which the copy should have. An *intake* is what was downloaded
and decided, before any of it is stored. `retry_if_overtaken` runs a method again if another load of the feed committed
while it ran.
"""

import json
from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.plan import Plan, make_plan
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.checking import run_checks
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.repaired_keys import record_repairs
from consistencia_assets.feeds.copy.writing import Statement, require_not_overtaken, retry_if_overtaken
from consistencia_assets.feeds.feed import Feed, Proof, count_repaired
from consistencia_assets.feeds.mail.accounting import left_out_of_the_proof
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.downloading import Download
from consistencia_assets.feeds.mail.intake import MailState, read_state, take_in_mail
from consistencia_assets.feeds.mail.journal import Journal
from consistencia_assets.feeds.mail.loading import commit_state, preview_intake, write_intake
from consistencia_assets.feeds.mail.quarantine import list_quarantine
from consistencia_assets.feeds.mail.row_changes import plan_row_changes
from consistencia_assets.feeds.mail.sides import proof_comparison
from consistencia_assets.feeds.mail.tables import MailTables, build_tables
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Relation, sql
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True, kw_only=True)
class MailFeed(Feed):
    """Its load takes in the new mail. Its proof lists the whole mailbox, and compares the copy with the kept rows."""

    copy: MailCopy

    has_quarantine = True
    why_keys_are_withheld = (
        "A proof's key is a row's `_hash` and `_row`, by which the copy has the row's mail and file."
    )

    def shown_key(self, key: str) -> str:
        """A proof compares by the hash of a row's file and by its line, neither of which is a value from the file."""
        file_hash, line = json.loads(key)
        return f"line {line} of the file {file_hash[:8]}…"

    def in_quarantine(self, systems: Systems, *, acknowledged_too: bool = False) -> list[Row]:
        """A row for each file that waits for a correction, either whole or in some of its rows."""
        journal = Journal(systems.warehouse, self.copy.target)
        return list_quarantine(systems, self.name, journal, acknowledged_too=acknowledged_too)

    @retry_if_overtaken
    def _load(self, systems: Systems, work: WorkArea, run: Run) -> Loaded:
        intake = take_in_mail(systems, work, read_state(systems, self.copy), is_a_proof=False)
        loaded, state = write_intake(systems, work, run, intake)
        return replace(loaded, checks=run_checks(systems, run, self.copy, state.position))

    @retry_if_overtaken
    def _prove(self, systems: Systems, work: WorkArea, run: Run) -> Proof:
        intake = take_in_mail(systems, work, read_state(systems, self.copy), is_a_proof=True)
        if run.dry_run:
            loaded, state, not_yet_kept = preview_intake(systems, work, intake), intake.state, intake.download
        else:
            loaded, state = write_intake(systems, work, run, intake)
            not_yet_kept = Download()
        tables = _tables_of_the_whole_mailbox(work, state, not_yet_kept)
        wanted = work.build("wanted_rows", tables.wanted_rows)
        sides = TableSides.of(systems, work, proof_comparison(state.columns, wanted), Scope(run.run_at))
        compared = self._compare_only(systems, work, run, sides)
        gaps, found, remaining = compared.gaps, compared.remaining, compared.remaining
        if found.counts.found and not run.dry_run:
            state = _repair_copy(systems, work, run, state, tables, found.listing.findings)
            remaining = Engine(work, sides).compare(gaps.keyed if gaps else None)

        # A row is unproved if its file can no longer be read, because its mail has left the mailbox.
        unproved = work.count(sql("SELECT 1 AS one FROM {{ wanted }} WHERE NOT is_from_the_file", wanted=wanted))
        if not run.dry_run:
            require_not_overtaken(systems, self.copy, state.position)
            # The proof has counted the copy, so the position gets its true size.
            counted = replace(state.position, live_rows=remaining.counts.target_rows + unproved)
            state = commit_state(systems, state, [], counted)
            checks = run_checks(systems, run, self.copy, state.position, recount_all=True)
            loaded = replace(loaded, rows=state.position.live_rows, checks=checks)
        findings = replace(remaining, counts=_with_what_was_left_out(remaining.counts, state.journal, unproved))
        return Proof(sides, gaps, findings, loaded, count_repaired(found.counts, remaining.counts), unproved=unproved)

    def _rehearse_source(self, systems: Systems) -> Plan:
        """Lists the mailbox without storing anything, and returns the plan by which a proof would compare."""
        state, attachments = read_state(systems, self.copy), self.copy.source
        with attachments.open(systems.settings) as mailbox:
            mailbox.list_mails(attachments.addresses, None, state.journal.mail_ids)
        # A plan needs only the columns of the two sides, so the wanted rows are not worked out.
        return make_plan(systems, proof_comparison(state.columns, wanted_rows=sql("SELECT 1 AS one LIMIT 0")))

    def open_sides(self, systems: Systems, work: WorkArea, run: Run) -> TableSides:
        """The wanted rows and the copy as the engine's sides. This does not open the mailbox."""
        state = read_state(systems, self.copy)
        wanted = work.build("wanted_rows", _tables_of_the_whole_mailbox(work, state, Download()).wanted_rows)
        return TableSides.of(systems, work, proof_comparison(state.columns, wanted), Scope(run.run_at))


def _tables_of_the_whole_mailbox(work: WorkArea, state: MailState, not_yet_kept: Download) -> MailTables:
    """The inputs for a proof's queries, from which the wanted rows follow.

    The rows of a file that is `asked_for` come from the file itself, and those of any other file are taken as the copy
    has them. A proof asks for every file that is still in the mailbox. It also asks for each file that a correction
    replaced: such a file gives no rows, so any that the copy still has of it are surplus.

    `not_yet_kept` has the rows that a dry run has downloaded, and that it does not add to the kept rows.
    """
    journal = state.journal
    replaced = {file.hash for file in journal.files.values() if file.state == "replaced"}
    return build_tables(work, state.columns, journal, not_yet_kept, asked_for=journal.hashes_in_the_mailbox | replaced)


def _repair_copy(
    systems: Systems, work: WorkArea, run: Run, state: MailState, tables: MailTables, findings: Relation
) -> MailState:
    """Gives the copy exactly the wanted rows, and records the `findings` as repaired. Returns the new state."""
    feed, changes = state.copy.name, plan_row_changes(work, tables, is_a_proof=True)
    keys = sql("SELECT DISTINCT record_key FROM {{ findings }} WHERE kind != 'no_key'", findings=findings)
    record = record_repairs(systems, work, run, feed, findings, keys)
    statements: list[Statement] = [*changes.statements(systems), *record.inserts]
    statements += notice_inserts(systems, run, feed, record.notices)
    return commit_state(systems, state, statements, changes.applied_to(state.position))


def _with_what_was_left_out(counts: Counts, journal: Journal, unproved: int) -> Counts:
    """The counts, with a coverage that also has what never reached the engine, such as totals and quarantined rows."""
    assert counts.coverage
    left_out = left_out_of_the_proof(journal, counts.source_rows)
    coverage = counts.coverage.with_unread("source", left_out.rows).with_unread("target", {"unproved": unproved})
    columns = coverage.columns.with_unlisted("source", left_out.columns)
    notes = [*coverage.notes, *left_out.notes]
    return replace(counts, coverage=coverage.model_copy(update={"columns": columns, "notes": notes}))
