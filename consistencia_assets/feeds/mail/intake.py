"""The first half of a mail feed's load: it lists the mailbox, downloads what is new, and has the files judged.

All of that changes only the journal in memory. Nothing is stored until `loading.write_intake`, so a dry run stops here.

That half is called an *intake*. The *journal* is the feed's record of each mail and file that it has seen. The *kept
rows* are a table beside the copy with the rows of those files, and a file `is_kept` while that table has its rows. To
*judge* a file is to decide whether it is loaded, `held` in the quarantine as a possible correction, or replaced.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.position import Position, read_position
from consistencia_assets.feeds.mail.columns import MailColumns, read_columns
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.downloading import Download, download_mails
from consistencia_assets.feeds.mail.journal import File, Journal, Mail
from consistencia_assets.feeds.mail.judging import judge_files
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.feeds.mail.rejections import Rejections
from consistencia_assets.feeds.mail.tables import build_tables, stored_rows
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.files.expected import fold_name
from consistencia_assets.systems.mail.attachments import KEY, ORIGIN
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class MailState:
    """What the warehouse holds for a mail feed."""

    position: Position
    columns: MailColumns
    journal: Journal

    @property
    def copy(self) -> MailCopy:
        return self.columns.copy

    @property
    def key_names(self) -> list[str]:
        """The columns that name a row under the present declaration, as the position stores them."""
        return sorted(name.lower() for name in self.copy.row_key)

    @property
    def has_new_key(self) -> bool:
        """Whether the copy was loaded under another key than the declared one, or under none."""
        # A position that names no key counts as one of a feed that declared none, whose key is `_hash` and `_row`.
        return self.columns.copy_exists and self.key_names != (self.position.key or sorted(KEY))

    @property
    def needs_every_file(self) -> bool:
        """Whether the rows of every file may change, because the key has changed or a column is to be added."""
        return self.has_new_key or bool(self.columns.lacking)


@dataclass(frozen=True)
class Intake:
    """The outcome of one intake, which is not stored yet."""

    # The state from which the intake started. Its journal has all the changes of the intake.
    state: MailState
    # Where the next load starts, for the feed's position to store: a digest of the mailbox and the declaration, a
    # space, and the mailbox's own marker of how far it was listed.
    reached: str
    # The files and rows that go to the quarantine.
    rejections: Rejections
    # False means that there was no new mail, and that the journal is unchanged. The other fields are then empty.
    has_news: bool = False
    download: Download = Download()  # noqa: RUF009 (it is frozen)
    # The hashes of the files whose rows in the copy may have to change.
    changed_files: Collection[str] = ()
    # The hashes of the files that were already loaded before the intake.
    loaded_before: Collection[str] = ()
    # Whether some files are no longer kept, so that their rows must be dropped from the kept rows.
    drops_kept_rows: bool = False


def read_state(systems: Systems, copy: MailCopy) -> MailState:
    # The position is read first. A write is then refused if another load committed after anything here was read.
    position = read_position(systems.warehouse, copy.target)
    return MailState(position, read_columns(systems, copy), Journal(systems.warehouse, copy.target))


def take_in_mail(systems: Systems, work: WorkArea, state: MailState, *, is_a_proof: bool) -> Intake:
    """Downloads and judges the mail that the journal lacks. A load lists the new mail, and a proof lists it all."""
    copy, journal, rejections = state.copy, state.journal, Rejections(state.copy)
    with copy.source.open(systems.settings) as mailbox:
        digest = copy.source.digest(mailbox)
        # Before a first load `reached` is None, whose text equals no digest.
        stored_digest, _, start = str(state.position.reached).partition(" ")
        # The copy has rows although the journal is empty, so the journal's table was dropped or never existed.
        has_lost_journal = journal.was_empty and state.position.live_rows > 0
        # Every mail is downloaded again if the mailbox or the declaration has changed, or a table is gone.
        starts_again = stored_digest != digest or not state.columns.copy_exists or has_lost_journal
        lists_everything = is_a_proof or starts_again or state.needs_every_file

        forgotten_mails, drops_kept_rows = {}, starts_again
        if starts_again:
            forgotten_mails = _forget_all_mails(work, state)
        elif lists_everything:
            drops_kept_rows = _forget_mails_of_damaged_files(work, state)
        listing = mailbox.list_mails(copy.source.addresses, None if lists_everything else start, journal.mail_ids)
        reached = f"{digest} {listing.position}"
        if not (lists_everything or listing.envelopes):
            return Intake(state, reached, rejections)
        loaded_before = {file.hash for file in journal.files.values() if file.state == "loaded"}
        download = download_mails(systems, work, copy, mailbox, listing.envelopes, journal, rejections)

    if lists_everything:
        drops_kept_rows |= _forget_deleted_mails(journal, still_there={*listing.still_there, *download.mail_ids})
    _forget_files_no_longer_asked_for(journal, forgotten_mails, download)
    if state.has_new_key:
        _require_usable_key(work, state, download)
    changed_files = judge_files(work, state.columns, journal, download, rejections, has_new_key=state.has_new_key)
    if state.needs_every_file:
        changed_files |= journal.hashes_in_the_mailbox
    return Intake(
        state,
        reached,
        rejections,
        has_news=True,
        download=download,
        changed_files=changed_files,
        loaded_before=loaded_before,
        drops_kept_rows=drops_kept_rows,
    )


def _forget_all_mails(work: WorkArea, state: MailState) -> dict[str, Mail]:
    """Makes the intake download every mail again, and returns the mails that the journal had.

    As long as the copy exists, its files stay known, so that none is loaded a second time.
    """
    journal = state.journal
    forgotten = dict(journal.mails)
    journal.mails.clear()
    if not state.columns.copy_exists:
        journal.files.clear()
    elif not journal.files:
        # The journal was dropped, or the copy is from a release that kept none.
        journal.files.update({file.hash: file for file in _files_in_the_copy(work, state.columns)})
    for file in journal.files.values():
        file.is_kept = False
    return forgotten


def _files_in_the_copy(work: WorkArea, columns: MailColumns) -> list[File]:
    """The loaded files, as far as the copy's own rows describe them. This is for a feed that has no journal."""
    origin = {field.name: Fragment(columns.alias(field.name)) for field in ORIGIN}
    query = sql_file("feeds/mail/files_in_copy.sql", stored_rows=stored_rows(columns), origin=origin)
    files = []
    for number, row in enumerate(work.rows(query), 1):
        file = File(
            hash=row.pop("_hash"), number=number, folded_name=fold_name(row["name"] or ""), state="loaded", **row
        )
        # An arrival is a time and a serial number. The copy has only the time, which rows of release 0.2 lack too.
        if file.received_at:
            file.first_sent = file.last_sent = file.received_at, 0
        files.append(file)
    return files


def _forget_mails_of_damaged_files(work: WorkArea, state: MailState) -> bool:
    """Makes the intake download again each file whose kept rows were changed or lost. Returns whether there is any."""
    journal = state.journal
    damaged = KeptRows(state.copy).find_damaged(work, journal.files.values())
    for its_hash in damaged:
        journal.files[its_hash].is_kept = False
    for mail_id, mail in list(journal.mails.items()):
        if not damaged.isdisjoint(mail.files):
            del journal.mails[mail_id]
    return bool(damaged)


def _forget_deleted_mails(journal: Journal, still_there: set[str]) -> bool:
    """Forgets the mails that have left the mailbox. Returns whether that leaves a file whose rows are no longer kept.

    The rows of such a file then stay only in the copy. A file that is in the quarantine is kept all the same.
    """
    for mail_id in journal.mails.keys() - still_there:
        del journal.mails[mail_id]
    in_the_mailbox = journal.hashes_in_the_mailbox
    gone = [file for file in journal.files.values() if file.is_kept and file.hash not in in_the_mailbox]
    to_drop = [file for file in gone if not file.quarantined]
    for file in to_drop:
        file.is_kept = False
    return bool(to_drop)


def _forget_files_no_longer_asked_for(journal: Journal, earlier_mails: Mapping[str, Mail], download: Download) -> None:
    """Takes a file that was never loaded out of the quarantine if a new declaration no longer matches it.

    That shows when the file's mail was downloaded again and did not give the file. `earlier_mails` has the mails as the
    journal had them before that download.
    """
    read_again = [earlier_mails[mail_id] for mail_id in download.mail_ids if mail_id in earlier_mails]
    for its_hash in {its_hash for mail in read_again for its_hash in mail.files} - journal.hashes_in_the_mailbox:
        if its_hash in journal.files and journal.files[its_hash].state in ("new", "held"):
            del journal.files[its_hash]


def _require_usable_key(work: WorkArea, state: MailState, download: Download) -> None:
    """Refuses to remove a feed's key, and refuses a new key that does not tell the loaded rows apart."""
    target, key = state.copy.target, ", ".join(state.copy.key)
    if not key:
        raise Refused(
            f"{target} was loaded by the key {', '.join(state.position.key)}. Without it, each row that a later mail"
            " replaced would count again. Declare `key` again, or choose another `target`."
        )
    tables = build_tables(work, state.columns, state.journal, download)
    query = sql_file(
        "feeds/mail/tied_keys.sql", stored_rows=tables.stored_rows, files=tables.files, key_text=state.columns.key_text
    )
    if ties := work.count(query):
        raise Refused(
            f"In {target}, the key {key} does not tell the rows apart. For {count_of(ties, 'value')} of it, there"
            " are several rows in one file or mail, or in files whose order is not known. Nothing was changed."
            " Add a column to `key`, or delete the rows that are wrong and their mail."
        )
