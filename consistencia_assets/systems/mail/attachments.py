"""The files that a feed takes from a mailbox, and how they are read."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.files.expected import folded
from consistencia_assets.systems.files.spelling import DateOrder, DecimalMark
from consistencia_assets.systems.mail.choice import open_mailbox
from consistencia_assets.systems.mail.mailbox import Envelope, Mailbox
from consistencia_assets.systems.mail.parts import Attachment, Contents, contents_of
from consistencia_assets.systems.mail.table import AttachedTable
from consistencia_assets.systems.mail.values import TYPES, ColumnType
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.urls import connection_url

MOST_MAIL_BYTES = 50 * 10**6
# They name a row of a file, whatever key the feed declares.
KEY = ("_hash", "_row")
# Of the first mail that had the file.
ORIGIN = (
    *(Field(name, "text", "text") for name in ("_mail", "_file", "_from", "_subject")),
    Field("_received_at", "timestamp", "timestamp"),
)

_ADDRESS = re.compile(r"(\*|[\w.+'=&%#$/!-]+)@[\w.-]+")
_OWN_NAMES = (*(one.name for one in ORIGIN), *KEY, "_fits", "_deleted_at")


@dataclass(frozen=True)
class Attachments:
    # The name of the setting that holds the URL.
    connection: str
    senders: tuple[str, ...]
    # For the file's name, with * and ?.
    attachment: str
    columns: Mapping[str, ColumnType] = field(hash=False)
    sheet: str | None = None
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        if not self.senders or not all(map(_ADDRESS.fullmatch, self.addresses)):
            such_as = "such as tiendas@example.com or *@example.com"
            raise Refused(f"In {self.label}, `from` should list bare addresses, {such_as}.")
        if not self.attachment.strip() or re.search(r"[/\\]", self.attachment):
            raise Refused(f"In {self.label}, `attachment` should be a file's name with no folder, such as merma*.")
        if not self.columns or not set(self.columns.values()) <= TYPES.keys():
            raise Refused(f"In {self.label}, `columns` should give each name one of the types {', '.join(TYPES)}.")
        names = [*map(folded, self.columns), *_OWN_NAMES]
        if "" in names or len(set(names)) < len(names):
            own = ", ".join(_OWN_NAMES)
            raise Refused(f"In {self.label}, the names in `columns` should differ from each other and from {own}.")

    @property
    def label(self) -> str:
        return f"{self.connection}:{self.attachment}" if self.connection.isidentifier() else self.attachment

    @property
    def addresses(self) -> frozenset[str]:
        return frozenset(sender.strip().lower() for sender in self.senders)

    @property
    def fields(self) -> list[Field]:
        """The declared columns, and then those that say where a row came from."""
        return [*(_declared_field(name, declared) for name, declared in self.columns.items()), *ORIGIN]

    def open(self, settings: Settings) -> Mailbox:
        return open_mailbox(connection_url(settings, self.connection), self.connection.upper(), settings)

    def digest(self, mailbox: Mailbox) -> str:
        """Of all that decides which rows old mail gives."""
        # As an object, so that no position of format 2, which hashed a list and kept no journal, holds.
        declared = {"from": sorted(self.addresses), "attachment": self.attachment, "columns": dict(self.columns)}
        options = [self.sheet, self.decimal_mark, self.date_order]
        return hashlib.sha256(json.dumps([mailbox.identity, declared, options]).encode()).hexdigest()[:16]

    def download(self, mailbox: Mailbox, envelopes: Sequence[Envelope]) -> Iterator[tuple[Envelope, Contents]]:
        too_large = f"it is over the limit of {MOST_MAIL_BYTES // 10**6} MB. Ask for its files one by one."
        yield from ((one, Contents.unreadable(too_large)) for one in envelopes if one.size > MOST_MAIL_BYTES)
        for envelope, mail in mailbox.download([one for one in envelopes if one.size <= MOST_MAIL_BYTES]):
            yield envelope, contents_of(mail, self.attachment)

    def table(self, file: Attachment) -> AttachedTable:
        """Raises `Unreadable`."""
        return AttachedTable(file, self.columns, self.sheet, self.decimal_mark, self.date_order)


def _declared_field(name: str, declared: ColumnType) -> Field:
    """The field for a declared column. A decimal has the digits of the warehouse's NUMERIC."""
    if declared == "decimal":
        return Field(name, declared, "numeric(38,9)", precision_and_scale=(38, 9))
    return Field(name, declared, declared)
