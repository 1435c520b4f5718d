"""What the user has declared about a feed's copy, whatever the kind of its source."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from consistencia_assets.core.shown_keys import is_surrogate
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.systems.side import Side
from consistencia_assets.warehouse.interface import Row, Table


class Source(Protocol):
    """What a feed reads: a table of a database, or the attachments in a mailbox."""

    @property
    def label(self) -> str:
        """The name of the source in messages."""


@dataclass(frozen=True, kw_only=True)
class Copy(ABC):
    """What a feed copies, and to which table. `TableCopy` and `MailCopy` add what their own sources need."""

    # The name of the feed.
    name: str
    source: Source
    target: Table
    # The columns that the user declared as `key`. It is empty if the user declared none.
    key: tuple[str, ...]
    # A hash of the part of the declaration that chooses the source's rows. When it changes, they are all read again.
    scope: str
    # For a column of the source, its name in the copy.
    rename: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Whether a row that has left the source is removed from the copy. Otherwise it is marked with `_deleted_at`.
    erases: bool = False
    # The user's `checks` and `references`: rules that every live row should meet.
    checks: tuple[Check, ...] = ()
    # Whether rows are deleted from the copy at once, however many of them the source has lost.
    accepts_deletions: bool = False
    # Whether the source may be another table than the one that was copied so far.
    accepts_source: bool = False

    @property
    def row_key(self) -> tuple[str, ...]:
        """The columns that identify a row of the copy: by default the declared key, which may be empty."""
        return self.key

    def columns_that_name_a_row(self, position: Position) -> Sequence[str]:
        """The copy's columns by which a person finds a row in the source. There are none if the feed has no key."""
        return position.key

    def shown_in_dagster(self, row: Row, timezone: str) -> Row | None:
        """A row of `columns_that_name_a_row` as texts, or None if they may be personal data."""
        texts = {name: str(value) for name, value in row.items()}
        return texts if all(map(is_surrogate, texts.values())) else None

    @property
    @abstractmethod
    def source_side(self) -> Side:
        """The source as a side of a comparison, from which the feed's layer learns its label and its system."""
