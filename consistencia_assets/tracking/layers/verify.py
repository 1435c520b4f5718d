"""Looks for the open gaps by key, and closes those that are mended."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.core.run import Run
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.recording import gap_inserts
from consistencia_assets.tracking.gaps.schemas import SIGHTED
from consistencia_assets.tracking.gaps.selecting import repair_passes
from consistencia_assets.tracking.gaps.states import OpenGaps
from consistencia_assets.tracking.layers.layer import Layer, gaps_of, require_a_run
from consistencia_assets.tracking.layers.life_cycle import observation
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, ROUNDS, SIGHTINGS, ledger_lock
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Row

PAUSE_BETWEEN_LOOKS = timedelta(seconds=15)
_QUIET_LOOKS = 3
_RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Verified:
    closed: int
    # By layer and group.
    still_open: list[Row]
    # By tag, for passes that are recent or have gaps open: sent, arrived, pending, and of those on_their_way.
    passes: list[Row]

    @property
    def open_gaps(self) -> int:
        return OpenGaps.of(self.still_open).unacknowledged

    def lines(self) -> Iterator[str]:
        yield f"{self.closed:,} gap(s) closed now, {self.open_gaps:,} open."
        if acknowledged := OpenGaps.of(self.still_open).acknowledged:
            yield f"{acknowledged:,} more are acknowledged."
        if any(row["on_their_way"] for row in self.passes):
            yield "Keep the pipeline on: messages may still be on their way. A new --tag sends them again."
        elif any(row["pending"] for row in self.passes):
            yield "What is pending is overdue: reprocess again, or switch the pipeline off."
        elif self.passes:
            yield "Nothing that was sent is pending, so the pipeline can be switched off."


def look_again(systems: Systems, layer: Layer, groups: Sequence[str] = (), gap_ids: Sequence[str] = ()) -> None:
    """Looks up the layer's open gaps by key, or only those, and records what that shows."""
    run = Run(str(uuid.uuid4()), "look", ALL_TIME, systems.settings.now(), False, tuple(groups))
    work = layer.work(systems, run)
    try:
        if not layer.gaps(systems).gather_open(work, groups, gap_ids=gap_ids):
            return
        work.load(SIGHTED, [])
        layer.look(work, run)
        adopt(systems, [ACKNOWLEDGEMENTS, ROUNDS, SIGHTINGS])
        with ledger_lock(systems):
            gaps = layer.gaps(systems)
            open_gaps, observed = gaps.build_open(work.new, groups), observation(layer, work, run)
            if inserts := gap_inserts(work.new, gaps, open_gaps, observed, "look", is_news=False):
                systems.warehouse.append(work.id, inserts)
    finally:
        work.clear_away()


def verify(
    systems: Systems, layers: Sequence[Layer], *, wait: bool = False, pause: timedelta = PAUSE_BETWEEN_LOOKS
) -> Verified:
    """With `wait`, goes on while more keep arriving."""
    require_a_run(systems, layers)
    gaps = gaps_of(systems, layers)
    still_open = gaps.open_by_group()
    at_first = left = total(still_open, "abiertos")
    quiet_looks = 0
    while True:
        for layer in layers:
            if any(row["layer"] == layer.name for row in still_open):
                look_again(systems, layer)
        gaps = gaps_of(systems, layers)
        still_open = gaps.open_by_group()
        quiet_looks = quiet_looks + 1 if total(still_open, "abiertos") >= left else 0
        left = total(still_open, "abiertos")
        if not wait or not OpenGaps.of(still_open).unacknowledged or quiet_looks >= _QUIET_LOOKS:
            break
        systems.progress("Waiting for more to arrive", at_first - left, at_first)
        time.sleep(pause.total_seconds())
    now = systems.settings.now()
    passes = systems.warehouse.rows(repair_passes(gaps, now, since=now - _RECENT))
    return Verified(max(at_first - left, 0), still_open, passes)
