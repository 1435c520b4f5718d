"""How a function becomes a fault."""

from collections.abc import Callable
from dataclasses import dataclass

from consistencia_assets_tests.faults.oracle import COMPARED, MAILED

INVOICES = ("ingestion", "source", "transform")
# The feeds mend what they find, so a loss opens no gap in them.
FEEDS = ("orders", *MAILED)
WITH_GAPS = (*INVOICES, "items", *COMPARED)
LAYERS = (*WITH_GAPS, *FEEDS)
FAULTS = {}


@dataclass(frozen=True)
class Fault:
    kind: str
    name: str
    layers: tuple
    # Given the Campaign. The day's clean run follows it.
    strike: Callable
    # Whether it only changes the data and gives commands, so that it can strike another checkout.
    is_from_outside: bool


def fault(*layers, from_outside=False):
    """It can strike a day of any of these layers."""

    def register(strike):
        kind, name = (text.replace("_", " ") for text in (strike.__module__.rpartition(".")[2], strike.__name__))
        FAULTS[name] = Fault(kind, name, layers, strike, from_outside)
        return strike

    return register
