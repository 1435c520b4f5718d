"""Which attachments a mail feed takes from a mailbox, and how it reads them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.files.expected import fold_name
from consistencia_assets.systems.files.parsing import DateOrder, DecimalMark
from consistencia_assets.systems.mail.choice import open_mailbox
from consistencia_assets.systems.mail.mailbox import Envelope, Mailbox
from consistencia_assets.systems.mail.parts import Attachment, Contents, contents_of
from consistencia_assets.systems.mail.table import AttachedTable
from consistencia_assets.systems.mail.values import TYPES, ColumnType
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.urls import connection_url

MOST_MAIL_BYTES = 50 * 10**6
# The columns that identify a row of a file, whatever key the feed declares: the file's hash, and the row's line.
KEY = ("_hash", "_row")
# The columns that say where a row came from. They describe the first mail that had the file.
ORIGIN = (
    *(Field(name, "text", "text") for name in ("_mail", "_file", "_from", "_subject")),
    Field("_received_at", "timestamp", "timestamp"),
)

# An address, or `*@domain`.
_ADDRESS = re.compile(r"(\*|[\w.+'=&%#$/!-]+)@[\w.-]+")
# The columns that the feed adds, whose names no declared column may have. `_fits` says whether a row can be loaded.
_OWN_NAMES = (*(column.name for column in ORIGIN), *KEY, "_fits", "_deleted_at")


@dataclass(frozen=True)
class Attachments:
    """The declared source of a mail feed: whose mail counts, which files of it, and which columns they have."""

    # The name of the setting that holds the URL.
    connection: str
    senders: tuple[str, ...]
    # A pattern for the file's name, with * and ?.
    attachment: str
    columns: Mapping[str, ColumnType] = field(hash=False)
    # The sheet to read of a workbook, and how to read 1.234 and 01/02/2026 where the file does not show it.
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
        names = [*map(fold_name, self.columns), *_OWN_NAMES]
        if "" in names or len(set(names)) < len(names):
            own = ", ".join(_OWN_NAMES)
            raise Refused(f"In {self.label}, the names in `columns` should differ from each other and from {own}.")

    @property
    def label(self) -> str:
        """The source's name in messages.

        A connection that is not a name may be a URL with a password, and is left out.
        """
        return f"{self.connection}:{self.attachment}" if self.connection.isidentifier() else self.attachment

    @property
    def addresses(self) -> frozenset[str]:
        """The senders, trimmed and in lower case."""
        return frozenset(sender.strip().lower() for sender in self.senders)

    def as_declared(self, sender: str) -> str | None:
        """The entry of `from` that allows the sender, or None if none does any more.

        Under `*@domain`, the rest of an address is text that the sender chooses.
        """
        return next((entry for entry in (sender, f"*@{sender.rpartition('@')[2]}") if entry in self.addresses), None)

    @property
    def fields(self) -> list[Field]:
        """The declared columns, and then those that say where a row came from."""
        return [*(_declared_field(name, declared) for name, declared in self.columns.items()), *ORIGIN]

    def open(self, settings: Settings) -> Mailbox:
        """Connects to the mailbox. The caller closes it."""
        return open_mailbox(connection_url(settings, self.connection), self.connection.upper(), settings)

    def digest(self, mailbox: Mailbox) -> str:
        """A digest of everything that decides which rows the mail gives. If it changes, old mail must be read again."""
        # A feed of format 2 kept no journal, the table that says what became of each mail, so it must read all its mail
        # again. It hashed `declared` as a list. A dict gives another digest, which brings that about.
        declared = {"from": sorted(self.addresses), "attachment": self.attachment, "columns": dict(self.columns)}
        options = [self.sheet, self.decimal_mark, self.date_order]
        return hashlib.sha256(json.dumps([mailbox.identity, declared, options]).encode()).hexdigest()[:16]

    def download(self, mailbox: Mailbox, envelopes: Sequence[Envelope]) -> Iterator[tuple[Envelope, Contents]]:
        """Downloads each mail and finds its files.

        A mail that is too large is reported as unreadable, and not downloaded.
        """
        too_large = f"it is over the limit of {MOST_MAIL_BYTES // 10**6} MB. Ask for its files one by one."
        yield from ((mail, Contents.unreadable(too_large)) for mail in envelopes if mail.size > MOST_MAIL_BYTES)
        for envelope, mail in mailbox.download([mail for mail in envelopes if mail.size <= MOST_MAIL_BYTES]):
            yield envelope, contents_of(mail, self.attachment)

    def table(self, file: Attachment) -> AttachedTable:
        """Parses one file into the declared columns, or raises `Unreadable`."""
        return AttachedTable(file, self.columns, self.sheet, self.decimal_mark, self.date_order)


def _declared_field(name: str, declared: ColumnType) -> Field:
    """The field for a declared column. A decimal has the digits of the warehouse's NUMERIC."""
    if declared == "decimal":
        return Field(name, declared, "numeric(38,9)", precision_and_scale=(38, 9))
    return Field(name, declared, declared)
