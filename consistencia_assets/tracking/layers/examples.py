"""What Dagster shows of the things that are wrong, besides their number."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.warehouse.interface import Query, Row


@dataclass(frozen=True, kw_only=True)
class Examples:
    """A few of the things that are wrong, and how to get the others. It must not hold a value from the user's data."""

    # A row for each kind of fault and set of columns, with how many have it.
    kinds: Sequence[Row] = ()
    # A few of the things themselves, and the title of their table.
    rows: Sequence[Row] = ()
    title: str = "A few of the keys"
    # Sentences on what is left out of `rows`, and why.
    withheld: str | None = None
    # Lists all of them, with what was withheld. It is shown for a person to run.
    query: Query | None = None
