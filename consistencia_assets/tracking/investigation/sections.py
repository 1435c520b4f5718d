"""The pieces of which a description of gaps is made. The command line prints them, and nothing here does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.core.display import Block, TitledTable

# How many rows a list of gaps shows, and how many bars a histogram.
MOST_LISTED = 20
MOST_BARS = 92
# In characters.
_LONGEST_BAR = 40


@dataclass(frozen=True)
class Description:
    """What there is to say about the gaps of some layers."""

    sections: Sequence[Block]
    # Sentences that tell the reader what to do about the gaps.
    next_steps: Sequence[str] = ()


def histogram(title: str, sizes: Mapping[str, int], label_heading: str, size_heading: str) -> TitledTable:
    """A bar for each label, in the order of the labels. Beyond MOST_BARS, the smallest bars are left out."""
    largest = max(sizes.values(), default=1)
    kept = sorted(sizes, key=lambda label: -sizes[label])[:MOST_BARS]
    rows = [
        {label_heading: label, size_heading: sizes[label], "": "#" * math.ceil(_LONGEST_BAR * sizes[label] / largest)}
        for label in sorted(kept)
    ]
    return TitledTable(title, rows, MOST_BARS)
