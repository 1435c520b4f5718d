"""Downloads mails, enters them and their files in the journal, and loads the rows of new files into a work table.

A file that the journal already has is not read again. Whether a new file is loaded is decided later, in `judging.py`.

The *journal* is the feed's record of each mail and file that it has seen. The *kept rows* are a table beside the copy
with the rows of those files. A file is *refused* if it cannot be read or its mail is not authentic, and a *rejection*
is a file or a row that goes to the quarantine. A *folded* name ignores letter case, extra spaces and how accents are
encoded.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import orjson
import pyarrow as pa

from consistencia_assets.core.errors import describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.progress import Progress
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.journal import FEW_LINES, UNKNOWN_ARRIVAL, File, Journal, Mail
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.feeds.mail.names import names_a_day
from consistencia_assets.feeds.mail.rejections import Rejections
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.files.expected import fold_name
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.mail.mailbox import Envelope, Mailbox
from consistencia_assets.systems.mail.parts import Attachment, printable_line, without_folder
from consistencia_assets.systems.mail.table import AttachedTable
from consistencia_assets.warehouse.interface import BATCH_ROWS, WorkTable
from consistencia_assets.warehouse.work import WorkArea

_MOST_FILES_IN_A_BATCH = 1000
_NOT_AUTHENTIC = "its mail failed the receiving server's authentication. Ask the sender whether it is theirs."


@dataclass(frozen=True)
class Download:
    """What one load has downloaded. The default is that it downloaded nothing."""

    # The mailbox's ids of the mails.
    mail_ids: Sequence[str] = ()
    # The hashes of the files that were read, which are those that were readable and not yet kept.
    file_hashes: Collection[str] = ()
    # The rows of those files, with the columns of `KeptRows.schema`. It is None if no file was read.
    rows: WorkTable | None = None


def download_mails(
    systems: Systems,
    work: WorkArea,
    copy: MailCopy,
    mailbox: Mailbox,
    envelopes: Sequence[Envelope],
    journal: Journal,
    rejections: Rejections,
) -> Download:
    """Downloads the listed mails. It adds them to `journal`, and adds each bad file or row to `rejections`."""
    if not envelopes:
        return Download()
    reader, schema = _MailReader(copy, envelopes, journal, rejections), KeptRows(copy).schema
    rows = work.load(schema, _in_large_batches(reader.rows(mailbox, systems.progress), schema.arrow))
    return Download(reader.mail_ids, reader.file_hashes, rows if reader.file_hashes else None)


def hash_within_mail(content_hash: str, message_id: str | None) -> str:
    """A hash to use in place of the content's, for a file that must not pass for the same file in another mail."""
    return _digest(content_hash, message_id or "")


class _MailReader:
    """Streams the rows of some mails, and works out on the way which `File` each attachment is."""

    def __init__(self, copy: MailCopy, envelopes: Sequence[Envelope], journal: Journal, rejections: Rejections) -> None:
        self._copy, self._envelopes, self._journal, self._rejections = copy, envelopes, journal, rejections
        self._listed_message_ids = set(map(_message_id, envelopes))
        files = journal.files.values()
        # Serial numbers for new files and arrivals. They go on from the highest that the journal has given to either.
        self._numbers = count(1 + max((max(file.number, file.last_sent[1]) for file in files), default=0))
        # Finds a file by its sender, its folded name, and either the hash of its bytes or the digest of its cells.
        self._known: dict[tuple[str | None, str, str | None], File] = {}
        for file in files:
            for fingerprint in (*file.contents, file.cells):
                self._known[file.sender, file.folded_name, fingerprint] = file
        # The files that this download has refused. One that is in several mails is rejected only once.
        self._refused_hashes: set[str] = set()
        # These two are for `Download`. They are complete once `rows` is exhausted.
        self.mail_ids: list[str] = []
        self.file_hashes: set[str] = set()

    def rows(self, mailbox: Mailbox, progress: Progress) -> Iterator[pa.RecordBatch]:
        """Downloads each mail, enters it in the journal, and yields the rows of its new files."""
        for envelope, contents in self._copy.source.download(mailbox, self._envelopes):
            mail = Mail(attachments=contents.found, not_matching=contents.not_matching, files=[])
            for attachment in contents.files:
                file, table = self._identify(envelope, attachment, is_authentic=not contents.failed_authentication)
                mail.files.append(file.hash)
                self._record_arrival(file, envelope, attachment)
                if table:
                    self._record_contents(file, table)
                    yield from _rows_with_hash(file, table)
            self._journal.mails[envelope.id] = mail
            self.mail_ids.append(envelope.id)
            progress(f"Reading {self._copy.source.label}", len(self.mail_ids), len(self._envelopes))

    def _identify(
        self, envelope: Envelope, attachment: Attachment, *, is_authentic: bool
    ) -> tuple[File, AttachedTable | None]:
        """The journal's file for the attachment, which is created if it is new, and the attachment's table.

        The table is None if the file is refused, or if its rows are no longer needed.
        """
        sender, name, content_hash = envelope.sender, fold_name(attachment.name), attachment.hash
        if not (is_authentic and name and attachment.content):
            # A file is usually known by its bytes, in whichever mail it comes. A forged, nameless or empty one is known
            # by its mail too: a forged file must neither pass for the real one nor keep it out, and two empty files may
            # be about different days.
            content_hash = hash_within_mail(attachment.hash, _message_id(envelope))
        file = self._known.get((sender, name, content_hash))
        file = file or self._match_file_from_the_copy(envelope, attachment, is_authentic=is_authentic)

        table = refusal = None
        if not is_authentic:
            refusal = f"{foreign(attachment.name, 'an attachment')}: {_NOT_AUTHENTIC}"
        elif file is None or _needs_reading(file):
            try:
                table = self._copy.source.table(attachment)
                # A workbook that was saved again has other bytes and the same cells.
                file = file or self._known.get((sender, name, table.digest))
            except Unreadable as unreadable:
                refusal = describe(unreadable)
        file = file or self._create_file(envelope, attachment, content_hash)
        if content_hash not in file.contents:
            file.contents.append(content_hash)
            self._known[sender, name, content_hash] = file
        if not _needs_reading(file):
            return file, None

        file.refusal = refusal
        if refusal and file.hash not in self._refused_hashes:
            self._refused_hashes.add(file.hash)
            self._rejections.add_file(file, refusal)
        return file, table

    def _match_file_from_the_copy(
        self, envelope: Envelope, attachment: Attachment, *, is_authentic: bool
    ) -> File | None:
        """Finds the attachment among the files known only from their rows in the copy, and fills in that file.

        A feed has such files after its journal was dropped, or after an upgrade from a release that kept none.
        """
        sender, name, message_id = envelope.sender, fold_name(attachment.name), _message_id(envelope)
        # These are the first two hashes that `_create_file` may have given the file.
        for its_hash in (attachment.hash, _digest(sender, name, attachment.hash)):
            file = self._journal.files.get(its_hash)
            # A file that has `contents`, the hashes of its bytes, is already known from a mail.
            if not file or file.contents or without_folder(file.folded_name) != without_folder(name):
                continue
            # Several senders may have sent these bytes, but the copy's rows name one mail, the file's own. Another mail
            # can take the rows over only if the file's own mail is gone.
            is_own_mail_gone = file.message_id not in self._listed_message_ids
            if file.message_id == message_id or (is_own_mail_gone and is_authentic and file.sender in (None, sender)):
                if file.sender is None:
                    # Release 0.2 stored no sender, subject or time with a row.
                    file.sender, file.subject, file.received_at = sender, _subject(envelope), envelope.received_at
                file.folded_name = name
                return file
        return None

    def _create_file(self, envelope: Envelope, attachment: Attachment, content_hash: str) -> File:
        files, name = self._journal.files, fold_name(attachment.name)
        # Two files may have the same bytes, and `_hash` with `_row` must still name one row.
        its_hash = _digest(envelope.sender, name, content_hash) if content_hash in files else content_hash
        while its_hash in files:
            its_hash = _digest(its_hash)
        files[its_hash] = File(
            hash=its_hash,
            number=next(self._numbers),
            name=attachment.name or None,
            folded_name=name,
            message_id=_message_id(envelope),
            sender=envelope.sender,
            subject=_subject(envelope),
            received_at=envelope.received_at,
        )
        return files[its_hash]

    def _record_arrival(self, file: File, envelope: Envelope, attachment: Attachment) -> None:
        """Notes that the file came in this mail, unless the journal knows that already."""
        message_id = _message_id(envelope)
        if message_id in file.sent_in:
            return
        file.sent_in.append(message_id)
        arrival = envelope.received_at, next(self._numbers)
        if message_id == file.message_id or file.first_sent == UNKNOWN_ARRIVAL:
            # This is the file's first mail, or the first that is known of it.
            file.first_sent = arrival
            # Files share a delivery if they came side by side: in one mail, and equally deep in its forwarded mails.
            file.delivery = _digest(envelope.id, str(envelope.received_at), str(attachment.forwards))[:16]
        file.last_sent = max(file.last_sent, arrival)

    def _record_contents(self, file: File, table: AttachedTable) -> None:
        """Notes in the file what its table has, and rejects the rows that do not fit."""
        rows, date_column = table.rows, self._copy.date_column
        days = rows[date_column].cast(pa.date32()).unique().drop_null().to_pylist() if date_column else []
        file.is_kept = True
        file.cells = table.digest
        file.rows = rows.num_rows
        file.unfit_rows = table.unfit_rows
        file.possible_totals = table.possible_totals
        file.left_out = {reason: number for reason, number in table.left_out.items() if number}
        file.other_columns = table.other_columns
        file.other_sheets = table.other_sheets
        file.has_dates = bool(days)
        file.names_its_day = names_a_day(file.folded_name, days)
        file.row_error, file.unfit_lines = None, []
        for line, cells, error in table.misfits():
            file.row_error = file.row_error or error
            file.unfit_lines = [*file.unfit_lines, line][:FEW_LINES]
            self._rejections.add_row(file, error, line, cells)
        self._known[file.sender, file.folded_name, table.digest] = file
        self.file_hashes.add(file.hash)


def _rows_with_hash(file: File, table: AttachedTable) -> Iterator[pa.RecordBatch]:
    for start in range(0, table.rows.num_rows, BATCH_ROWS):
        rows = table.rows.slice(start, BATCH_ROWS)
        yield rows.add_column(0, "_hash", pa.repeat(pa.scalar(file.hash, pa.string()), len(rows)))


def _in_large_batches(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Joins the batches and casts them to the schema. Most files are small, and each batch has a fixed cost."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        if rows >= BATCH_ROWS or len(waiting) == _MOST_FILES_IN_A_BATCH:
            yield pa.concat_batches(waiting).rename_columns(schema.names).cast(schema)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_batches(waiting).rename_columns(schema.names).cast(schema)


def _needs_reading(file: File) -> bool:
    """Whether the kept rows lack the file's rows. It is false for a file that a corrected one has replaced."""
    return not file.is_kept and file.state != "replaced"


def _message_id(envelope: Envelope) -> str:
    """The mail's Message-ID, or the mailbox's own id for a mail that has none."""
    return printable_line(envelope.message_id) or envelope.id


def _subject(envelope: Envelope) -> str | None:
    return printable_line(envelope.subject) or None


def _digest(*parts: str) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()
