"""What the user has declared about the copy of a database table."""

from dataclasses import dataclass

from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.systems.side import StreamedSide


@dataclass(frozen=True, kw_only=True)
class TableCopy(Copy):
    """The copy of a table. Its fields name columns as the source does."""

    source: StreamedSide
    # The column by which a load tells what is new. None means that each load reads every row.
    cursor: str | None = None
    # The only columns to copy, besides the key and the cursor. None means every column that is not ignored.
    columns: tuple[str, ...] | None = None
    # The columns that are not copied. A name in `ignore` must exist, whereas one in `ignore_if_present`, which all the
    # feeds of a project share, need not.
    ignore: tuple[str, ...] = ()
    ignore_if_present: tuple[str, ...] = ()
    # The columns with no declared type that are copied as text, whatever their values look like.
    as_text: tuple[str, ...] = ()

    @property
    def source_side(self) -> StreamedSide:
        return self.source


def how_to_rebuild(what: str) -> str:
    """The advice, with no full stop, for a copy or a column of it that cannot be loaded as it is."""
    return f"Drop or rename {what}, and the next load makes it again"
