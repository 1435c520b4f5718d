"""A feed from a mailbox, as a layer."""

from dataclasses import dataclass, replace

from consistencia_assets.compare.comparison import Comparison, Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.counts import KINDS, Counts
from consistencia_assets.compare.tables.plan import Plan, make_plan
from consistencia_assets.core.run import Run
from consistencia_assets.feeds.copy.checking import check_copy
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.repaired_keys import record_mended
from consistencia_assets.feeds.feed import Feed, store_done
from consistencia_assets.feeds.keyed.merging import retry_if_overtaken
from consistencia_assets.feeds.mail.accounting import left_out
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.journal import Journal
from consistencia_assets.feeds.mail.loading import Intake, after
from consistencia_assets.feeds.mail.quarantine import in_quarantine
from consistencia_assets.feeds.mail.sides import CopiedRows, MailedRows
from consistencia_assets.feeds.mail.writing import Changes
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mail.attachments import KEY
from consistencia_assets.warehouse.interface import Row, WriteConflict


@dataclass(frozen=True, kw_only=True)
class MailFeed(Feed):
    mail: MailCopy

    def in_quarantine(self, systems: Systems, *, acknowledged_too: bool = False) -> list[Row]:
        journal = Journal(systems.warehouse, self.mail.target)
        return in_quarantine(systems, self.name, journal, acknowledged_too=acknowledged_too)

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        intake, attachments = Intake.of(WorkArea(systems), self.mail), self.mail.attachments
        with attachments.open(systems.settings) as mailbox:
            mailbox.list_mails(attachments.addresses, None, intake.journal.mail_ids)
        if intake.columns.exists:
            self.failing_rows(systems)
        copied = CopiedRows(self.mail, others=intake.columns.others)
        return make_plan(systems, Comparison(MailedRows(self.mail), copied, KEY)), 0

    @retry_if_overtaken
    def compare(self, work: WorkArea, run: Run) -> None:
        intake = Intake.of(work, self.mail)
        intake.receive(is_a_proof=True)
        loaded = intake.preview() if run.dry_run else intake.write()
        engine = self._engine_of(intake, run)
        gaps = self._any_gaps(engine)
        found = left = engine.compare(gaps)
        if found.found and not run.dry_run:
            self._mend(intake, engine.work)
            left = engine.compare(gaps)
        unproved = engine.work.count(Sql("(SELECT 1 AS one FROM {wanted} WHERE NOT is_chosen)"))
        if not run.dry_run:
            if Position.beside(work, self.mail.target).version != intake.position.version:
                raise WriteConflict(self.mail.target)
            position = replace(intake.position, live_rows=left.target_rows + unproved)
            intake.commit(position, [])
            checks = check_copy(work, self.copy, intake.position, recounts=True)
            loaded = replace(loaded, rows=position.live_rows, checks=checks)
        mended = {kind: max(0, found.kinds[kind] - left.kinds[kind]) for kind in KINDS}
        store_done(work, loaded, mended, unproved=unproved)
        self._fill_report(work, run, engine, gaps, _with_what_was_left_out(left, intake.journal, unproved))

    @retry_if_overtaken
    def _load(self, work: WorkArea) -> Loaded:
        intake = Intake.of(work, self.mail)
        intake.receive(is_a_proof=False)
        loaded = intake.write()
        return replace(loaded, checks=check_copy(work, self.copy, intake.position))

    def _engine(self, work: WorkArea, run: Run) -> Engine:
        return self._engine_of(Intake.of(work, self.mail), run)

    def _engine_of(self, intake: Intake, run: Run) -> Engine:
        replaced = {file.hash for file in intake.journal.files.values() if file.state == "replaced"}
        work = intake.tables.on(intake.work, intake.journal.in_the_mailbox | replaced)
        work.build("feeds/mail/wanted.sql")
        mailed = MailedRows(self.mail, work.bind("query", "SELECT * FROM {wanted} WHERE is_chosen"))
        copied = CopiedRows(self.mail, work.query("feeds/mail/provable.sql"), intake.columns.others)
        return Engine.of(work, Comparison(mailed, copied, KEY), Scope(run.run_at))

    def _mend(self, intake: Intake, work: WorkArea) -> None:
        changes = Changes.of(work, intake.columns, is_a_proof=True)
        keys = Sql("(SELECT DISTINCT record_key FROM {findings} WHERE kind != 'no_key')")
        inserts, notices = record_mended(work, self.name, keys, already_told=0)
        inserts += notice_inserts(work, self.name, notices)
        intake.commit(after(intake.position, changes), [*changes.statements(work, intake.columns), *inserts])


def _with_what_was_left_out(counts: Counts, journal: Journal, unproved: int) -> Counts:
    assert counts.coverage
    unread = left_out(journal, counts.source_rows)
    coverage = counts.coverage.with_unread("source", unread.rows).with_unread("target", {"unproved": unproved})
    columns = coverage.columns.with_unlisted("source", unread.columns)
    notes = [*coverage.notes, *unread.notes]
    return replace(counts, coverage=coverage.model_copy(update={"columns": columns, "notes": notes}))
