"""Downloads mails, and tells which file each attachment is. A file that is already known is not read again."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import count

import orjson
import pyarrow as pa

from consistencia_assets.core.errors import describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.progress import Progress
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.journal import NOT_KNOWN, File, Journal, Mail
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.feeds.mail.names import names_a_day
from consistencia_assets.feeds.mail.rejections import Rejections
from consistencia_assets.systems.files.expected import folded
from consistencia_assets.systems.files.formats import Unreadable
from consistencia_assets.systems.mail.mailbox import Envelope, Mailbox
from consistencia_assets.systems.mail.parts import Attachment, shown, without_folder
from consistencia_assets.systems.mail.table import AttachedTable
from consistencia_assets.warehouse.interface import BATCH_ROWS

_FILES_IN_A_BATCH = 1000
_NOT_AUTHENTIC = "its mail failed the receiving server's authentication. Ask the sender whether it is theirs."


class Receiver:
    """It enters each mail and file in the journal. Whether a new file is loaded is decided afterwards."""

    def __init__(self, copy: MailCopy, journal: Journal, rejections: Rejections) -> None:
        self._copy, self._journal, self._rejections = copy, journal, rejections
        files = journal.files.values()
        self._numbers = count(1 + max((max(file.number, file.last_sent[1]) for file in files), default=0))
        # By the sender, the name, and either a content's hash or the digest of the cells.
        self._known = {(one.sender, one.folded_name, mark): one for one in files for mark in (*one.contents, one.cells)}
        self._listed: set[str] = set()
        self._refused: set[str] = set()
        # The ids of the mails that were downloaded, and the hashes of the files whose rows were read.
        self.mails: list[str] = []
        self.read: set[str] = set()

    def batches(self, mailbox: Mailbox, envelopes: Sequence[Envelope], progress: Progress) -> Iterator[pa.RecordBatch]:
        """The rows that were read, for `KeptRows.schema`. Most files are small, and a batch has a cost of its own."""
        schema = KeptRows(self._copy).schema.arrow
        held, rows = [], 0
        for part in self._parts(mailbox, envelopes, progress):
            held.append(part)
            rows += part.num_rows
            if rows >= BATCH_ROWS or len(held) == _FILES_IN_A_BATCH:
                yield pa.concat_batches(held).rename_columns(schema.names).cast(schema)
                held, rows = [], 0
        if held:
            yield pa.concat_batches(held).rename_columns(schema.names).cast(schema)

    def _parts(self, mailbox: Mailbox, envelopes: Sequence[Envelope], progress: Progress) -> Iterator[pa.RecordBatch]:
        self._listed = set(map(_message_id, envelopes))
        for envelope, contents in self._copy.attachments.download(mailbox, envelopes):
            mail = Mail(attachments=contents.found, not_matching=contents.not_matching, files=[])
            for attachment in contents.files:
                file, table = self._file_of(envelope, attachment, is_authentic=not contents.failed_authentication)
                mail.files.append(file.hash)
                if (message_id := _message_id(envelope)) not in file.sent_in:
                    file.sent_in.append(message_id)
                    sent = envelope.received_at, next(self._numbers)
                    if message_id == file.message_id or file.first_sent == NOT_KNOWN:
                        file.first_sent = sent
                        file.delivery = _digest(envelope.id, str(envelope.received_at), str(attachment.forwards))[:16]
                    file.last_sent = max(file.last_sent, sent)
                if table:
                    yield from self._rows_of(file, table)
            self._journal.mails[envelope.id] = mail
            self.mails.append(envelope.id)
            progress(f"Reading {self._copy.attachments.label}", len(self.mails), len(envelopes))

    def _file_of(
        self, envelope: Envelope, attachment: Attachment, *, is_authentic: bool
    ) -> tuple[File, AttachedTable | None]:
        """With its table, if its rows are still needed."""
        sender, name = envelope.sender, folded(attachment.name)
        # A forged mail must neither pass for a real one nor keep that one out. An empty file may stand for any day.
        has_identity = is_authentic and name and attachment.content
        content = attachment.hash if has_identity else in_one_mail(attachment.hash, _message_id(envelope))
        file = self._known.get((sender, name, content)) or self._unread(envelope, attachment, is_authentic)
        table = refusal = None
        if not is_authentic:
            refusal = f"{foreign(attachment.name, 'an attachment')}: {_NOT_AUTHENTIC}"
        elif not (file and _is_settled(file)):
            try:
                table = self._copy.attachments.table(attachment)
                file = file or self._known.get((sender, name, table.digest))
            except Unreadable as unreadable:
                refusal = describe(unreadable)
        file = file or self._new(envelope, attachment, content)
        if content not in file.contents:
            file.contents.append(content)
            self._known[sender, name, content] = file
        if _is_settled(file):
            return file, None
        file.refusal = refusal
        if refusal and file.hash not in self._refused:
            self._refused.add(file.hash)
            self._rejections.add(file, refusal)
        return file, table

    def _unread(self, envelope: Envelope, attachment: Attachment, is_authentic: bool) -> File | None:
        """The file that this is, among those that are known only by their rows in the copy."""
        sender, name, message_id = envelope.sender, folded(attachment.name), _message_id(envelope)
        for its_hash in (attachment.hash, _digest(sender, name, attachment.hash)):
            file = self._journal.files.get(its_hash)
            if not file or file.contents or without_folder(file.folded_name) != without_folder(name):
                continue
            # Several senders may have sent these bytes, and the rows are those of the mail that they name.
            is_next_best = is_authentic and file.sender in (None, sender) and file.message_id not in self._listed
            if file.message_id == message_id or is_next_best:
                if file.sender is None:
                    file.sender, file.subject, file.received_at = sender, _subject(envelope), envelope.received_at
                file.folded_name = name
                return file
        return None

    def _new(self, envelope: Envelope, attachment: Attachment, content: str) -> File:
        files, name = self._journal.files, folded(attachment.name)
        # Two files may have the same bytes, and `_hash` with `_row` must still name one row.
        its_hash = content if content not in files else _digest(envelope.sender, name, content)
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

    def _rows_of(self, file: File, table: AttachedTable) -> Iterator[pa.RecordBatch]:
        rows, dated_by = table.rows, self._copy.dated_by
        file.is_kept, file.cells, file.rows, file.unfit_rows = True, table.digest, rows.num_rows, table.unfit_rows
        file.left_out = {reason: number for reason, number in table.left_out.items() if number}
        file.other_columns, file.other_sheets, file.row_error = table.other_columns, table.other_sheets, None
        file.has_dates = bool(dated_by and rows[dated_by].null_count < rows.num_rows)
        days = rows[dated_by].cast(pa.date32()).unique().drop_null().to_pylist() if dated_by else []
        file.names_its_day = names_a_day(file.folded_name, days)
        self._known[file.sender, file.folded_name, table.digest] = file
        self.read.add(file.hash)
        for line, cells, error in table.misfits():
            file.row_error = file.row_error or error
            self._rejections.add(file, error, line, cells)
        for start in range(0, rows.num_rows, BATCH_ROWS):
            some = rows.slice(start, BATCH_ROWS)
            yield some.add_column(0, "_hash", pa.repeat(pa.scalar(file.hash, pa.string()), len(some)))


def in_one_mail(content: str, message_id: str | None) -> str:
    """Stands for the content's hash where the file must not pass for the same file in another mail."""
    return _digest(content, message_id or "")


def _is_settled(file: File) -> bool:
    return file.is_kept or file.state == "replaced"


def _message_id(envelope: Envelope) -> str:
    return shown(envelope.message_id) or envelope.id


def _subject(envelope: Envelope) -> str | None:
    return shown(envelope.subject) or None


def _digest(*parts: str) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()
