"""The part of a layer's declaration that decides when its gaps are overdue or persistent."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class GapPolicy:
    """How the gaps of the layer with the name `layer` age."""

    layer: str
    # How long a repair may take to arrive in the copy after it was sent. After that, the gap is overdue.
    arrival: timedelta = timedelta(0)
    # Whether a gap is persistent from its first day, because nothing would repair it without a person.
    is_urgent: bool = False
