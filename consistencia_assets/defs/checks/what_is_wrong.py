"""Builds the metadata that shows what is wrong: its kinds and columns, a few keys, and the query that lists it all."""

from collections.abc import Sequence

from consistencia_assets.defs.display.metadata import Metadata, table
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.warehouse.interface import Row


def examples_metadata(systems: Systems, examples: Examples, position: str = "") -> Metadata:
    """The examples under numbered titles, since some pages sort them. `position` goes before each number."""
    entries: list[tuple[str, Sequence[Row] | str | None]] = [
        ("What is wrong", examples.kinds),
        (examples.title, examples.rows),
        ("Not shown", examples.withheld),
        ("Query for all of them", systems.warehouse.text_of(examples.query) if examples.query else None),
    ]
    metadata: Metadata = {}
    for title, value in entries:
        if value:
            numbered = f"{position}{len(metadata) + 1}. {title}"
            metadata |= {numbered: value} if isinstance(value, str) else table(numbered, value)
    return metadata
