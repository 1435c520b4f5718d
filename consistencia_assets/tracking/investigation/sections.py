"""The pieces of which a description of gaps is made. The command line prints them, and nothing here does."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.core.display import Block
from consistencia_assets.warehouse.interface import Row

# The most rows that a list of gaps shows.
MOST_LISTED = 20


@dataclass(frozen=True)
class Description:
    """What there is to say about the gaps of some layers, in the order in which it is shown."""

    # A few sentences on what is wrong and, where that can be told, on its likely cause.
    conclusion: Sequence[Block]
    # The evidence for the conclusion, which is always shown whole.
    histogram: Sequence[Block] = ()
    # Counts and examples. The command line shortens their tables to fit a screen.
    sections: Sequence[Block] = ()
    # Sentences that tell the reader what to do about the gaps.
    next_steps: Sequence[str] = ()


def without_needless_columns(rows: Sequence[Row], *, has_one_layer: bool) -> list[Row]:
    """The rows without the columns that are empty in all of them, and without `layer` if there is only one."""
    filled = {name for row in rows for name, value in row.items() if value is not None}
    kept = filled - {"layer"} if has_one_layer else filled
    return [{name: value for name, value in row.items() if name in kept} for row in rows]
