"""How a function becomes a fault."""

from collections.abc import Callable
from dataclasses import dataclass

LAYERS = ("ingestion", "source", "transform", "items", "payments", "buro", "orders")
# The feed mends what it finds, so it has no gaps to alert of.
WITH_GAPS = LAYERS[:-1]
FAULTS = {}


@dataclass(frozen=True)
class Fault:
    kind: str
    name: str
    layers: tuple
    # Given the Campaign. The day's clean run follows it.
    strike: Callable


def fault(*layers):
    """It can strike a day of any of these layers."""

    def register(strike):
        kind, name = (text.replace("_", " ") for text in (strike.__module__.rpartition(".")[2], strike.__name__))
        FAULTS[name] = Fault(kind, name, layers, strike)
        return strike

    return register
