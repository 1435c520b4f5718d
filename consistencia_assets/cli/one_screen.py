"""Shortens tables until all that `investigate` prints fits a screen, so that its conclusion does not scroll away."""

from collections.abc import Sequence
from dataclasses import replace

from consistencia_assets.cli.printing import fitted_lines
from consistencia_assets.core.display import Block, TitledTable
from consistencia_assets.tracking.investigation.sections import MOST_LISTED

_HEIGHT = 40
# A table is never made shorter than this, even if the whole is then a little too long.
_FEWEST_ROWS = 2


def on_one_screen(
    opening: Sequence[Block], sections: Sequence[Block], closing: Sequence[Block], timezone: str
) -> list[Block]:
    """The blocks in that order, with as many rows in each table of `sections` as there is room for."""
    for most in range(MOST_LISTED, _FEWEST_ROWS - 1, -1):
        blocks = [*opening, *(_shortened(block, most) for block in sections), *closing]
        if len(list(fitted_lines(blocks, timezone))) <= _HEIGHT:
            break
    return blocks


def _shortened(block: Block, most: int) -> Block:
    if not isinstance(block, TitledTable):
        return block
    # A line that says "and 1 more" would take the room of that row.
    return replace(block, most=most + 1 if len(block.rows) + block.more == most + 1 else most)
