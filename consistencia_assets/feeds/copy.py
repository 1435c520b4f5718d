"""What a feed copies, and where to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self, runtime_checkable

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Table
from consistencia_assets.feeds.checks import Check
from consistencia_assets.sides.side import StreamedSide


@runtime_checkable
class Inbox(Protocol):
    """A source that rows arrive at, such as a mailbox. It keeps its own position, and what leaves it is not deleted."""

    def after(self, position: str | None) -> Self: ...

    def position(self, systems: Systems) -> str: ...


@runtime_checkable
class Rejecting(Protocol):
    def rejected(self, systems: Systems) -> Iterable[tuple[Mapping[str, object], str]]:
        """Each record that its last read left out, and why."""


@dataclass(frozen=True)
class Copy:
    # The feed's.
    name: str
    source: StreamedSide
    target: Table
    key: tuple[str, ...]
    cursor: str | None = None
    ignore: tuple[str, ...] = ()
    # Stands for what chooses the source's rows. When it changes, they are all read again.
    scope: str = ""
    # None: every column of the source that is not ignored. The key and the cursor are copied in any case.
    columns: tuple[str, ...] | None = None
    # Unlike those of `ignore`, the source need not have them.
    ignore_if_present: tuple[str, ...] = ()
    # For a column of the source, its name in the copy.
    rename: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Whether a row that has left the source is removed from the copy. Otherwise it is marked.
    erases: bool = False
    checks: tuple[Check, ...] = ()
    accepts_deletions: bool = False
    # Whether the source may be another table than the one that was copied so far.
    accepts_source: bool = False

    def how_to_redo(self, what: str) -> str:
        if self.keeps_rows:
            return f"Rename {what}, and keep it: the next load makes it again, but only from the mail that is left"
        return f"Drop or rename {what}, and the next load makes it again"

    @property
    def keeps_rows(self) -> bool:
        return isinstance(self.source, Inbox)
