"""A mailbox's attachments as one side of a comparison, and as the source of a feed."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pyarrow as pa

from consistencia_assets.connectors.mail.choice import open_mailbox
from consistencia_assets.connectors.mail.mailbox import Envelope, Mailbox
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import BATCH_ROWS
from consistencia_assets.core.errors import Refused, describe
from consistencia_assets.sides.connections import connection_url
from consistencia_assets.sides.files.expected import folded
from consistencia_assets.sides.files.formats import Unreadable
from consistencia_assets.sides.files.spelling import DateOrder, DecimalMark
from consistencia_assets.sides.mail.parts import Attachment, attachments_of, shown
from consistencia_assets.sides.mail.rejections import Record, Rejections
from consistencia_assets.sides.mail.table import AttachedTable
from consistencia_assets.sides.mail.values import TYPES, ColumnType
from consistencia_assets.sides.side import Field, LeftOut, Selection, StreamedSide

MOST_MAIL_BYTES = 50 * 10**6
KEY = ("_hash", "_row")
# Of the first mail that has the file. They change when that mail is deleted, and the row does not.
PROVENANCE = ("_mail", "_file")

_OWN_FIELDS = (
    *(Field(name, "text", "text", only_if_named=True) for name in PROVENANCE),
    Field("_row", "integer", "integer"),
    Field("_hash", "text", "text"),
)
_ADDRESS = re.compile(r"[\w.+'=&%#$/!-]+@[\w.-]+")
_FILES_IN_A_BATCH = 1000


@dataclass
class _Memory:
    # The next position and the rejections of the last read without keys, once it has ended.
    last_read: tuple[str, Rejections] | None = None
    # Of the files in each mail that was downloaded, by the mailbox and the mail's id. A mail never changes.
    hashes: dict[tuple[str, str], list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Attachments(StreamedSide):
    # The name of the setting that holds the URL.
    connection: str
    senders: tuple[str, ...]
    # For the file's name, with * and ?.
    attachment: str
    columns: Mapping[str, ColumnType] = field(hash=False)
    sheet: str | None = None
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    # A position. Only the mail that came after it is read.
    start: str | None = None
    _memory: _Memory = field(default_factory=_Memory, init=False, repr=False, compare=False)

    system = "mail"

    def __post_init__(self) -> None:
        if not self.senders or not all(_ADDRESS.fullmatch(sender.strip()) for sender in self.senders):
            raise Refused(f"In {self.label}, `from` should list bare addresses, such as tiendas@example.com.")
        if not self.attachment.strip() or re.search(r"[/\\]", self.attachment):
            raise Refused(f"In {self.label}, `attachment` should be a file's name with no folder, such as merma*.")
        if not self.columns or not set(self.columns.values()) <= TYPES.keys():
            raise Refused(f"In {self.label}, `columns` should give each name one of the types {', '.join(TYPES)}.")
        names = [*map(folded, self.columns), *KEY, *PROVENANCE]
        if "" in names or len(set(names)) < len(names):
            own = ", ".join((*PROVENANCE, *KEY))
            raise Refused(f"In {self.label}, the names in `columns` should differ from each other and from {own}.")

    @property
    def label(self) -> str:
        return f"{self.connection}:{self.attachment}" if self.connection.isidentifier() else self.attachment

    def fields(self, systems: Systems) -> Sequence[Field]:
        declared = (
            Field(name, kind, "numeric(38,9)" if kind == "decimal" else kind) for name, kind in self.columns.items()
        )
        return [*declared, *_OWN_FIELDS]

    def after(self, position: str | None) -> Self:
        """It reads everything if the position is stale, or of another mailbox or declaration."""
        return replace(self, start=position)

    def position(self, systems: Systems) -> str:
        """How far the last read without keys came."""
        return self._last_read[0]

    def rejected(self, systems: Systems) -> Iterable[tuple[Record, str]]:
        """Each row, file or mail that the last read without keys left out, and a message that says why."""
        return self._last_read[1]

    def left_out(self, systems: Systems) -> LeftOut:
        return self._memory.last_read[1].left_out if self._memory.last_read else LeftOut()

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        names = [one.field.name for one in selection.columns]
        has_hashes = keys is not None and "_hash" in names[: selection.key_size]
        sought = set(keys[names.index("_hash")].to_pylist()) if keys is not None and has_hashes else None
        if keys is None:
            self._memory.last_read = None
        url, rejections = connection_url(systems.settings, self.connection), Rejections()
        with open_mailbox(url, self.connection.upper(), systems.settings) as mailbox:
            digest = self._digest(mailbox)
            its_digest, _, position = (self.start or "").partition(" ")
            listing = mailbox.list_mails(self._senders, position if its_digest == digest else None)
            files = self._files(mailbox, listing.envelopes, sought, rejections)
            yield from _joined(self._rows(files, rejections), names, selection.schema.arrow)
        if keys is None:
            self._memory.last_read = f"{digest} {listing.position}", rejections

    def _files(
        self, mailbox: Mailbox, envelopes: Sequence[Envelope], sought: set[str] | None, rejections: Rejections
    ) -> Iterator[tuple[Record, Attachment]]:
        wanted = []
        for envelope in envelopes:
            known = self._memory.hashes.get((mailbox.identity, envelope.id))
            if envelope.size > MOST_MAIL_BYTES:
                error = f"The mail is over the limit of {MOST_MAIL_BYTES // 10**6} MB. Ask for its files one by one."
                rejections.add(_origin(envelope), error)
            elif sought is None or known is None or not sought.isdisjoint(known):
                wanted.append(envelope)
        for envelope, mail in mailbox.download(wanted):
            try:
                files = attachments_of(mail, self.attachment)
            except Unreadable as unreadable:
                rejections.add(_origin(envelope), describe(unreadable))
                continue
            self._memory.hashes[mailbox.identity, envelope.id] = [file.hash for file in files]
            yield from ((_origin(envelope, file), file) for file in files if sought is None or file.hash in sought)

    def _rows(self, files: Iterable[tuple[Record, Attachment]], rejections: Rejections) -> Iterator[pa.RecordBatch]:
        read: set[str] = set()
        # The same content may yet be read, under another name or from a mail that is whole.
        refused: set[tuple[str, str, bool]] = set()
        for origin, file in files:
            if file.hash in read or (file.hash, file.name, file.is_damaged) in refused:
                continue
            try:
                table = AttachedTable(file, self.columns, self.sheet, self.decimal_mark, self.date_order)
            except Unreadable as unreadable:
                refused.add((file.hash, file.name, file.is_damaged))
                rejections.add(origin, describe(unreadable))
                continue
            read.add(file.hash)
            rejections.other_columns.update(table.other_columns)
            rejections.empty_rows += table.empty_rows
            for line, cells, error in table.misfits():
                rejections.add_row({**cells, **origin, "_row": line}, error)
            for whole in table.batches():
                for start in range(0, whole.num_rows, BATCH_ROWS):
                    rows = whole.slice(start, BATCH_ROWS)
                    for name in ("_hash", *PROVENANCE):
                        rows = rows.append_column(name, pa.repeat(pa.scalar(origin[name], pa.string()), len(rows)))
                    yield rows

    @property
    def _senders(self) -> frozenset[str]:
        return frozenset(sender.strip().lower() for sender in self.senders)

    @property
    def _last_read(self) -> tuple[str, Rejections]:
        if self._memory.last_read is None:
            raise RuntimeError(f"{self.label} has not been read to its end.")
        return self._memory.last_read

    def _digest(self, mailbox: Mailbox) -> str:
        """Of all that decides which rows old mail gives."""
        declared = [sorted(self._senders), self.attachment, sorted(self.columns.items())]
        options = [self.sheet, self.decimal_mark, self.date_order]
        return hashlib.sha256(json.dumps([mailbox.identity, declared, options]).encode()).hexdigest()[:16]


def _origin(envelope: Envelope, file: Attachment | None = None) -> Record:
    mail = shown(envelope.message_id) or envelope.id
    return {"_mail": mail, "_file": file.name if file else None, "_row": None, "_hash": file.hash if file else None}


def _joined(parts: Iterable[pa.RecordBatch], names: Sequence[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Most files are small, and a batch has a cost of its own."""
    held, rows = [], 0
    for part in parts:
        held.append(part.select(names).rename_columns(schema.names))
        rows += part.num_rows
        if rows >= BATCH_ROWS or len(held) == _FILES_IN_A_BATCH:
            yield pa.concat_batches(held).cast(schema)
            held, rows = [], 0
    if held:
        yield pa.concat_batches(held).cast(schema)
