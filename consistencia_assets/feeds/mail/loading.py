"""Takes in what a mailbox has, and writes it to the copy in one transaction with the journal and the position."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import Position, outdated
from consistencia_assets.feeds.mail.accounting import count_attachments, in_words
from consistencia_assets.feeds.mail.declaration import CopyColumns, MailCopy
from consistencia_assets.feeds.mail.journal import File, Journal
from consistencia_assets.feeds.mail.judging import judge
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.feeds.mail.quarantine import in_quarantine
from consistencia_assets.feeds.mail.receiving import Receiver
from consistencia_assets.feeds.mail.rejections import Rejections, quarantine_insert
from consistencia_assets.feeds.mail.tables import Tables
from consistencia_assets.feeds.mail.writing import Changes
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.schema_changes import SchemaChanges
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.files.expected import folded
from consistencia_assets.systems.mail.attachments import KEY, ORIGIN
from consistencia_assets.systems.mail.mailbox import Listing, Mailbox
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.warehouse.interface import Identifier, Insert, Query, Row, Write
from consistencia_assets.warehouse.published import is_adopted

_STAYS_IN_THE_REPORT = (
    f"A row that was quarantined earlier keeps the cells of an emptied column in the report's table {QUARANTINE.name}."
    ' "Removing data" in docs/mail.md has the statement that deletes them.'
)


@dataclass
class Intake:
    """One pass over a mailbox. It changes the journal in memory, and nothing that lasts until `write`."""

    work: WorkArea
    position: Position
    columns: CopyColumns
    journal: Journal
    rejections: Rejections
    # The mailbox's position after this pass.
    reached: str = ""
    # The mails that were downloaded, the files whose rows were read, and the files whose rows may have to change.
    mails: Sequence[str] = ()
    received: Collection[str] = ()
    touched: set[str] = field(default_factory=set)
    loaded_before: Collection[str] = ()
    # Whether the journal may have changed, and whether some of the kept rows are no longer wanted.
    has_news: bool = False
    drops_rows: bool = False

    @classmethod
    def of(cls, work: WorkArea, copy: MailCopy) -> "Intake":
        # First, so that a write is refused if another came after anything that it rests on was read.
        position = Position.beside(work, copy.target)
        columns, journal = CopyColumns.of(work.systems, copy), Journal(work.systems.warehouse, copy.target)
        return cls(work, position, columns, journal, Rejections(copy.scope))

    @property
    def copy(self) -> MailCopy:
        return self.columns.copy

    @property
    def tables(self) -> Tables:
        return Tables(self.columns, self.journal, self.received)

    def receive(self, *, is_a_proof: bool) -> None:
        """A proof lists the whole mailbox. Neither it nor a load downloads a mail that the journal has."""
        attachments, stored = self.copy.attachments, self.position.reached
        with attachments.open(self.work.systems.settings) as mailbox:
            digest = attachments.digest(mailbox)
            its_digest, _, start = str(stored).partition(" ")
            has_lost_journal = self.journal.is_empty and self.position.live_rows
            goes_on = its_digest == digest and self.columns.exists and not has_lost_journal
            is_whole = is_a_proof or not goes_on or self._has_new_key or bool(self.columns.lacking)
            earlier_mails = {} if goes_on else dict(self.journal.mails)
            if not goes_on:
                self._start_again()
            elif is_whole:
                self._forget_damaged_rows()
            listing = mailbox.list_mails(attachments.addresses, None if is_whole else start, self.journal.mail_ids)
            self.reached, self.has_news = f"{digest} {listing.position}", is_whole or bool(listing.envelopes)
            if not self.has_news:
                return
            self._download(mailbox, listing)
        if is_whole:
            self._forget_what_has_left({*listing.still_there, *self.mails})
        # A file that was left out goes from the quarantine if a new declaration no longer asks for it.
        no_longer_asked = {one for mail in self.mails if mail in earlier_mails for one in earlier_mails[mail].files}
        for one in no_longer_asked - self.journal.in_the_mailbox:
            if one in self.journal.files and self.journal.files[one].state in ("new", "held"):
                del self.journal.files[one]
        if self._has_new_key:
            self._require_a_usable_key()
        self.touched |= judge(self.work, self.tables, self.rejections, self.touched, has_new_key=self._has_new_key)
        if self._has_new_key or self.columns.lacking:
            self.touched |= self.journal.in_the_mailbox

    def preview(self) -> Loaded:
        """What a load would quarantine."""
        return Loaded(rejected=self._newly_rejected(), in_quarantine=self._in_quarantine())

    def write(self) -> Loaded:
        """Writes what was received. Afterwards `position` and `columns` are the stored ones."""
        work, position = self.work, replace(self.position, reached=self.reached)
        if not self.has_news:
            self.commit(position, self._erasing())
            return Loaded(rows=position.live_rows, in_quarantine=self._in_quarantine())
        attachments = count_attachments(self.journal, self.mails, self.loaded_before)
        schema, rejected, changes = self._schema_changes(), self._newly_rejected(), None
        statements: list[Query | Insert] = list(self.journal.statements(work))
        if self.touched or self.drops_rows or self._has_new_key or not self.columns.exists:
            work = self.tables.on(work, self.touched)
            changes = Changes.of(work, self.columns, is_a_proof=False, has_new_key=self._has_new_key)
            statements += KeptRows(self.copy).statements(work, adds=bool(self.received), drops=self.drops_rows)
            statements += changes.statements(work, self.columns)
            position = after(position, changes)
        statements += [*self._erasing(), *self._emptying(schema.to_empty)]
        if schema.to_empty:
            position = replace(position, checks=outdated(position.checks, position.checks))
        if rejected:
            statements.append(quarantine_insert(work))
        types = {column.name: column.type for column in self.columns.values}
        position = replace(position, scope=self.copy.scope, key=self._key, types=types)
        self.commit(position, [*statements, *notice_inserts(work, self.copy.name, schema.notices, rejected)])
        read, self.received = sum(self.journal.files[one].rows for one in self.received), ()
        return Loaded(
            read=read,
            inserted=changes.arriving - changes.updated if changes else 0,
            updated=changes.updated if changes else 0,
            rows=position.live_rows,
            added_columns=schema.added,
            rejected=rejected,
            changes=[
                *([f"New mail had {in_words(attachments)}"] if attachments else []),
                *(text for notice in schema.notices for text in notice.details),
                *([_STAYS_IN_THE_REPORT] if schema.to_empty and is_adopted(work.systems, QUARANTINE) else []),
            ],
            attachments=attachments,
            in_quarantine=self._in_quarantine(),
        )

    def commit(self, position: Position, statements: Sequence[Query | Insert]) -> None:
        systems, copy, to_add = self.work.systems, self.copy, self.columns.to_add
        if not (statements or to_add.columns or position != self.position):
            return
        systems.progress(f"Writing {copy.target}", 0, None)
        if self.columns.exists:  # Again, since a read may take an hour.
            CopyColumns.of(systems, copy)
        guard, advance = position.advance(self.work, copy.target)
        owner = None if self.columns.exists else copy.name
        systems.warehouse.write(Write(copy.target, to_add, owner, guard, [advance, *statements]))
        self.position = replace(position, version=(position.version or 0) + 1)
        if to_add.columns:
            self.columns = CopyColumns.of(systems, copy)

    @property
    def _key(self) -> list[str]:
        return sorted(name.lower() for name in self.copy.key or KEY)

    @property
    def _has_new_key(self) -> bool:
        return self.columns.exists and self._key != (self.position.key or sorted(KEY))

    def _start_again(self) -> None:
        """Every mail is downloaded again. The files stay known, so that none is loaded a second time."""
        files = self.journal.files
        self.journal.mails.clear()
        self.drops_rows = True
        if not self.columns.exists:
            files.clear()
        elif not files:
            self._learn_files_from_the_copy()
        for file in files.values():
            file.is_kept = False

    def _learn_files_from_the_copy(self) -> None:
        origin = {one.name: Sql(self.columns.alias(one.name)) for one in ORIGIN}
        work = self.work.naming(stored_rows=self.tables.stored_rows, **origin)
        for number, row in enumerate(work.rows("feeds/mail/files_in_copy.sql"), 1):
            file = File(hash=row.pop("_hash"), number=number, folded_name=folded(row["name"] or ""), **row)
            file.state = "loaded"
            if file.received_at:
                file.first_sent = file.last_sent = file.received_at, 0
            self.journal.files[file.hash] = file

    def _forget_damaged_rows(self) -> None:
        """Their mails are then downloaded again."""
        if damaged := KeptRows(self.copy).damaged(self.work, self.journal.files.values()):
            self.drops_rows = True
            for one in damaged:
                self.journal.files[one].is_kept = False
            for mail_id in [key for key, mail in self.journal.mails.items() if not damaged.isdisjoint(mail.files)]:
                del self.journal.mails[mail_id]

    def _download(self, mailbox: Mailbox, listing: Listing) -> None:
        self.loaded_before = {file.hash for file in self.journal.files.values() if file.state == "loaded"}
        if not listing.envelopes:
            return
        receiver = Receiver(self.copy, self.journal, self.rejections)
        self.work.load(
            KeptRows(self.copy).schema, receiver.batches(mailbox, listing.envelopes, self.work.systems.progress)
        )
        self.mails, self.received = receiver.mails, receiver.read
        self.touched |= {one for mail in self.mails for one in self.journal.mails[mail].files}

    def _forget_what_has_left(self, still_there: set[str]) -> None:
        """What was read from a deleted mail stays only in the copy, unless it waits in the quarantine."""
        for mail_id in self.journal.mails.keys() - still_there:
            del self.journal.mails[mail_id]
        present = self.journal.in_the_mailbox
        for file in self.journal.files.values():
            if file.is_kept and file.hash not in present and not file.quarantined:
                file.is_kept, self.drops_rows = False, True

    def _require_a_usable_key(self) -> None:
        target, key = self.copy.target, ", ".join(self.copy.key)
        if not key:
            raise Refused(
                f"{target} was loaded by the key {', '.join(self.position.key)}. Without it, each row that a later mail"
                " replaced would count again. Declare `key` again, or choose another `target`."
            )
        if ties := self.tables.on(self.work, ()).count(Sql("{feeds/mail/key_ties.sql}")):
            raise Refused(
                f"In {target}, the key {key} does not tell the rows apart. For {count_of(ties, 'value')} of it, there"
                " are several rows in one file or mail, or in files whose order is not known. Nothing was changed."
                " Add a column to `key`, or delete the rows that are wrong and their mail."
            )

    def _schema_changes(self) -> SchemaChanges:
        declared = self.columns.values[: len(self.copy.attachments.columns)]
        were_copied = {name.lower() for name in self.position.types}
        added = [one.name for one in self.columns.lacking if one in declared and self.columns.exists]
        to_empty = [name for name in self.columns.others if name.lower() in were_copied]
        return SchemaChanges(added=added, dropped=[], retyped=[], to_empty=to_empty, former_columns={})

    def _erasing(self) -> list[Query]:
        """Removes the rows that were marked while the feed had `deletes: mark`. Finding that out takes no query."""
        target, warehouse = self.copy.target, self.work.systems.warehouse
        if not (self.copy.erases and self.columns.exists) or warehouse.size(target) == self.position.live_rows:
            return []
        text = "DELETE FROM {target} WHERE _deleted_at IS NOT NULL"
        return [self.work.naming(target=target).bind("erase_marked", text)]

    def _emptying(self, names: Sequence[str]) -> list[Query]:
        work = self.work.naming(target=self.copy.target)
        text = "UPDATE {target} SET {emptied} = NULL WHERE TRUE"
        return [work.naming(emptied=Identifier(name)).bind("empty_column", text) for name in names]

    def _newly_rejected(self) -> list[Row]:
        """A fault that a later mail of the same pass has corrected is no news."""
        return self.rejections.new_among(self.work, {file.hash for file in self.journal.quarantined})

    def _in_quarantine(self) -> list[Row]:
        return in_quarantine(self.work.systems, self.copy.name, self.journal)


def after(position: Position, changes: Changes) -> Position:
    """With the copy's new size, and with its checks to be counted again if a row has changed."""
    checks = outdated(position.checks, position.checks if changes.arriving or changes.leaving else ())
    return replace(position, live_rows=changes.live_rows_after, checks=checks)
