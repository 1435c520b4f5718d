"""Looks for the open gaps in their sinks, and closes those that have arrived."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.reading import Reading
from consistencia_assets.gaps.recording import gap_inserts
from consistencia_assets.gaps.schemas import MISSING
from consistencia_assets.gaps.states import gap_work, gather_open_gaps, open_gaps_by_rfc
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.repair.scope import require_a_run
from consistencia_assets.store.ledgers import ledger_turn

PAUSE_BETWEEN_LOOKS = timedelta(seconds=15)
_QUIET_LOOKS = 3
_RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Verified:
    closed: int
    # By layer and RFC.
    still_open: list[Row]
    # By tag, for passes that are recent or have gaps open: sent, arrived, pending, and of those on_their_way.
    passes: list[Row]

    @property
    def open_gaps(self) -> int:
        return sum(row["abiertos"] for row in self.still_open)

    def lines(self) -> Iterator[str]:
        yield f"{self.closed:,} gap(s) closed now, {self.open_gaps:,} open."
        if any(row["on_their_way"] for row in self.passes):
            yield "Keep the pipeline on: messages may still be on their way. A new --tag sends them again."
        elif any(row["pending"] for row in self.passes):
            yield "What is pending is overdue: reprocess again, or switch the pipeline off."
        elif self.passes:
            yield "Nothing that was sent is pending, so the pipeline can be switched off."


def look_again(systems: Systems, layer: Layer, rfcs: Sequence[str] = ()) -> None:
    """Looks up the layer's open gaps by id, and records what that shows."""
    now = systems.settings.now()
    reading = Reading(str(uuid.uuid4()), "look", layer.timing.window_at(now, systems.settings), now, False, tuple(rfcs))
    work = layer.work(systems, reading)
    try:
        if not gather_open_gaps(work):
            return
        work.load(MISSING, [])
        layer.look(work, reading)
        with ledger_turn(systems):
            if inserts := gap_inserts(work, "look", is_news=False):
                systems.warehouse.append(work.id, inserts)
    finally:
        work.clear_away()


def verify(systems: Systems, *, wait: bool = False, pause: timedelta = PAUSE_BETWEEN_LOOKS) -> Verified:
    """With `wait`, goes on while more keep arriving."""
    require_a_run(systems)
    still_open = open_gaps_by_rfc(systems)
    at_first = left = _count(still_open)
    quiet_looks = 0
    while True:
        for layer in LAYERS:
            if any(row["layer"] == layer.name for row in still_open):
                look_again(systems, layer)
        still_open = open_gaps_by_rfc(systems)
        quiet_looks = quiet_looks + 1 if _count(still_open) >= left else 0
        left = _count(still_open)
        if not wait or not left or quiet_looks >= _QUIET_LOOKS:
            break
        systems.progress("Waiting for more to arrive", at_first - left, at_first)
        time.sleep(pause.total_seconds())
    now = systems.settings.now()
    passes = gap_work(systems).given(now=now, since=now - _RECENT).rows("repair/passes.sql")
    return Verified(max(at_first - left, 0), still_open, passes)


def _count(by_rfc: list[Row]) -> int:
    return sum(row["abiertos"] for row in by_rfc)
