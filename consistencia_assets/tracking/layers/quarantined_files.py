"""Finds the mailed files that wait in quarantines, and names them in words that hold no text from a mail."""

from collections.abc import Iterator, Mapping, Sequence

from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row

# By the name of each mail feed that has some, rows of `Layer.in_quarantine`.
FilesByFeed = Mapping[str, Sequence[Row]]

_MOST_NAMED = 3


def files_in_quarantine(systems: Systems, layers: Sequence[Layer], *, acknowledged_too: bool = False) -> FilesByFeed:
    """The files that are in a quarantine now, either whole or by some of their rows."""
    by_feed = {layer.name: layer.in_quarantine(systems, acknowledged_too=acknowledged_too) for layer in layers}
    return {feed: files for feed, files in by_feed.items() if files}


def describe_quarantines(by_feed: FilesByFeed) -> Iterator[str]:
    """Yields a sentence for each feed, with the ids of its first few files."""
    for feed, files in by_feed.items():
        ids = [file["id"] for file in files[:_MOST_NAMED]]
        if len(files) > _MOST_NAMED:
            ids.append(f"{len(files) - _MOST_NAMED:,} more")
        records = count_of(sum(file["records"] for file in files), "row or whole file", "rows or whole files")
        which = f"{'file' if len(files) == 1 else 'files'} {join_with_and(ids)}"
        yield f"The quarantine of {feed} has {records}, which the copy lacks: see the {which}."
