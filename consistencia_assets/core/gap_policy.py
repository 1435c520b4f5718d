"""The part of a layer's declaration that decides when a gap is persistent, and when its repair has failed."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class GapPolicy:
    """How the gaps of the layer with the name `layer` age."""

    layer: str
    # How long a repair may take to arrive in the copy after it was sent. If a lookup still finds the gap after that,
    # the repair has failed.
    arrival: timedelta = timedelta(0)
    # Whether a gap is persistent as soon as no write in progress can explain it, because nothing would repair it
    # without a person.
    is_urgent: bool = False
