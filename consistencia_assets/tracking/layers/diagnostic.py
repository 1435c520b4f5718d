"""What a layer asks `consistencia doctor` to try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from consistencia_assets.systems.context import Systems


class DoctorWarning(Exception):
    """Raised by a check for something that is worth knowing, but that would make no run fail."""


@dataclass(frozen=True)
class Diagnostic:
    """One line of `doctor`. If several layers give the same diagnostic, it is tried once for all of them."""

    subject: str
    # Takes the systems and the layers that gave this diagnostic, and returns a sentence on what it found. It raises
    # DoctorWarning for a warning, and an error for a failure.
    check: Callable[[Systems, Sequence[Any]], str]
    # The lines are sorted by this. Those with the default come last, in the order of their layers.
    position: int = 100
