"""What the user has declared about the copy of a mailbox's attachments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.times import show
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.mail.attachments import KEY, Attachments
from consistencia_assets.systems.side import Field, Selection, Side
from consistencia_assets.systems.warehouse_table import DELETED_AT
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.work import WorkArea

# `_hash` and `_row`: a row's file, and its line there. They identify a row of the copy whatever key the feed declares.
ROW_KEY = (Field(KEY[0], "text", "text"), Field(KEY[1], "integer", "integer"))


@dataclass(frozen=True, kw_only=True)
class MailCopy(Copy):
    """The copy of a mailbox's attachments.

    Of two rows that are equal in the declared `key`, only the later mail's row stays. With no key, every row stays.
    """

    source: Attachments

    def __post_init__(self) -> None:
        """Refuses a `rename` of an undeclared column or to a name that is taken, and a column that cannot be a key."""
        declared = self.source.columns
        names = [self.rename.get(field.name, field.name).lower() for field in (*self.source.fields, *ROW_KEY)]
        names.append(DELETED_AT.name)
        if not self.rename.keys() <= declared.keys() or len(set(names)) < len(names):
            raise Refused(f"In the feed {self.name}, `rename` should give some of `columns` names that are not taken.")
        usable = [name for name, kind in declared.items() if kind != "float"]
        usable += ["_from", "_file", "_subject"]
        if unusable := [name for name in self.key if name not in usable]:
            raise Refused(
                f"In the feed {self.name}, {unusable[0]} cannot be in `key`. Choose from {', '.join(usable)}."
            )

    @property
    def row_key(self) -> tuple[str, ...]:
        """The columns that identify a row of the copy: the declared key, or else `_hash` and `_row`."""
        return self.key or KEY

    def columns_that_name_a_row(self, position: Position) -> Sequence[str]:
        """A row's mail and its line there, which tell the sender what to correct whatever the key is."""
        return "_received_at", "_from", "_row"

    def shown_in_dagster(self, row: Row, timezone: str) -> Row:
        # A row that release 0.2 loaded has no sender and no time until its file is read again.
        received = row["_received_at"] and show(row["_received_at"], timezone)
        sender = row["_from"] and self.source.as_declared(row["_from"])
        return {"mail from": sender, "received": received, "line": row["_row"]}

    @property
    def source_side(self) -> Side:
        return MailboxSide(self.source)

    @property
    def date_column(self) -> str | None:
        """The declared column that says which day a row is about: the first date, or else the first timestamp.

        A later date column is not used, because it may be a date of expiry, which the files of many days share.
        """
        for wanted_kind in ("date", "timestamp"):
            for name, kind in self.source.columns.items():
                if kind == wanted_kind:
                    return name
        return None


@dataclass(frozen=True)
class MailboxSide(Side):
    """The mailbox as a side that only gives the feed's source a label, a system and columns.

    It cannot be read. Which rows of the attachments belong in the copy is worked out by a proof, which compares those.
    """

    attachments: Attachments

    system = "mail"
    icon = "gmail"

    @property
    def label(self) -> str:
        return self.attachments.label

    @property
    def connection_name(self) -> str:
        return self.attachments.connection.upper()

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [*self.attachments.fields, *ROW_KEY]

    def read(self, systems: Systems, work: WorkArea, name: str, selection: Selection) -> NoReturn:
        raise NotImplementedError
