"""Builds the metadata that shows what is wrong: its kinds and columns, a few keys, and the query that lists it all."""

from collections.abc import Sequence

from consistencia_assets.defs.display.metadata import Metadata, table
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.warehouse.interface import Row


def examples_metadata(systems: Systems, examples: Examples, position: str = "") -> Metadata:
    """The examples under numbered titles, since some pages sort them. `position` goes before each number."""
    entries: list[tuple[str, Sequence[Row] | str | None]] = [
        ("By kind", examples.kinds),
        (examples.title, examples.rows),
        ("Not shown", examples.withheld),
        ("Query for all", systems.warehouse.text_of(examples.query) if examples.query else None),
    ]
    metadata: Metadata = {}
    for title, value in entries:
        numbered = f"{position}{len(metadata) + 1}. {title}"
        if isinstance(value, str):
            metadata[numbered] = value.strip()
        elif value:
            metadata |= table(numbered, _without_empty_columns(value), systems.settings.timezone)
    return metadata


def _without_empty_columns(rows: Sequence[Row]) -> list[Row]:
    in_use = [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)]
    return [{name: row[name] for name in in_use} for row in rows]
