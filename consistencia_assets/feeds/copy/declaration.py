"""What a feed copies, and where to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.systems.side import StreamedSide
from consistencia_assets.warehouse.interface import Table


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
        return f"Drop or rename {what}, and the next load makes it again"
