"""Looks up the open gaps by key, outside a run, and closes those that have been repaired."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.core.errors import ConsistenciaError, SystemFault
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.counts import OpenGaps
from consistencia_assets.tracking.gaps.recording import gap_inserts
from consistencia_assets.tracking.gaps.selecting import repair_passes
from consistencia_assets.tracking.layers.layer import Layer, gaps_of, require_a_run
from consistencia_assets.tracking.layers.quarantined_files import FilesByFeed, describe_quarantines, files_in_quarantine
from consistencia_assets.tracking.layers.summaries import rows_without_a_key
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, ROUNDS, SIGHTINGS, ledger_lock
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Row

PAUSE_BETWEEN_LOOKUPS = timedelta(seconds=15)
# `verify --wait` stops after this many lookups in a row that close no gap.
_MOST_IDLE_LOOKUPS = 3
# A pass of repairs that has no open gap left is still listed for this long.
_RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Verified:
    """What `verify` found."""

    # How many gaps it closed.
    closed: int
    # The counts of open gaps, in a row for each layer and group.
    still_open: list[Row]
    # A row for each recent pass of repairs, which is all the messages that were sent under one tag. It counts those
    # that were `sent`, that have `arrived`, that are `pending`, and that may still be `on_their_way`.
    passes: list[Row]
    # The quarantined files that nobody has acknowledged. They are no gaps, but the copy lacks their rows.
    quarantine: FilesByFeed
    # By layer, the rows with no key that its latest run found. No lookup can find them, so only a new run clears them.
    rows_without_a_key: Mapping[str, int]

    @property
    def open_gaps(self) -> int:
        """The number of open gaps that nobody has acknowledged."""
        return OpenGaps.of(self.still_open).unacknowledged

    def lines(self) -> Iterator[str]:
        """The result in sentences, with advice on the pipeline that does the repairs."""
        yield f"{count_of(self.closed, 'gap')} closed now, {self.open_gaps:,} open."
        if acknowledged := OpenGaps.of(self.still_open).acknowledged:
            yield f"{count_of(acknowledged, 'more is', 'more are')} acknowledged."
        if self.quarantine:
            yield from describe_quarantines(self.quarantine)
            yield "Next: ask for corrected files, or acknowledge them with `consistencia ack`."
        for layer, rows in self.rows_without_a_key.items():
            yield f"{layer} had {count_of(rows, 'row')} with no key in its latest run. Mend that, and run it again."
        if any(row["on_their_way"] for row in self.passes):
            yield "Keep the pipeline on: messages may still be on their way. A new --tag sends them again."
        elif any(row["pending"] for row in self.passes):
            yield "What is pending is overdue: reprocess again, or switch the pipeline off."
        elif self.passes:
            yield "Nothing that was sent is pending, so the pipeline can be switched off."


def look_up_open_gaps(systems: Systems, layer: Layer, groups: Sequence[str] = (), gap_ids: Sequence[str] = ()) -> None:
    """Looks up the layer's open gaps, or only those of these groups or ids, and records what it finds."""
    now = systems.settings.now()
    # The ledgers call a lookup outside a run a "look". It needs a Run only for its id, its time and its groups.
    run = Run(
        str(uuid.uuid4()),
        mode="look",
        window=ALL_TIME,
        run_at=now,
        is_current=False,
        groups=tuple(groups),
        timezone=systems.settings.timezone,
    )
    work = layer.work_area(systems, run)
    try:
        chosen = layer.gaps(systems).build_open(work, groups, gap_ids)
        if not chosen.row_count:
            return
        observed = layer.look_up_gaps(systems, work, run, chosen)
        # A dataset of an earlier format may lack these ledgers or some of their columns. Adopting adds them.
        systems.report_dataset.adopt([ACKNOWLEDGEMENTS, ROUNDS, SIGHTINGS])
        with ledger_lock(systems):
            # Another run may have changed the gaps during the lookup, so they are read again under the lock.
            gaps = layer.gaps(systems)
            # With `is_news=False`, there are inserts only if the lookup changes the state of some gap.
            if inserts := gap_inserts(work, gaps, gaps.build_open(work, groups), observed, "look", is_news=False):
                systems.warehouse.append(work.id, inserts)
    finally:
        work.drop_all()


def _look_up_each(systems: Systems, layers: Sequence[Layer]) -> None:
    """Looks up each layer's open gaps. A layer that fails stops no other, and the first error is raised at the end."""
    errors = []
    for layer in layers:
        try:
            look_up_open_gaps(systems, layer)
        except ConsistenciaError as error:
            errors.append(error)
            # Every layer needs the warehouse, so the others would only fail in turn.
            if isinstance(error, SystemFault) and error.system == "warehouse" and error.transient:
                break
    if errors:
        raise errors[0]


def verify(
    systems: Systems, layers: Sequence[Layer], *, wait: bool = False, pause: timedelta = PAUSE_BETWEEN_LOOKUPS
) -> Verified:
    """Looks up the open gaps of each layer. With `wait`, it repeats that for as long as gaps keep closing."""
    require_a_run(systems, layers)
    still_open = gaps_of(systems, layers).open_by_group()
    at_first = left = total(still_open, "abiertos")
    idle_lookups = 0
    while True:
        with_gaps = {row["layer"] for row in still_open}
        _look_up_each(systems, [layer for layer in layers if layer.name in with_gaps])
        still_open = gaps_of(systems, layers).open_by_group()
        idle_lookups = idle_lookups + 1 if total(still_open, "abiertos") >= left else 0
        left = total(still_open, "abiertos")
        if not wait or not OpenGaps.of(still_open).unacknowledged or idle_lookups >= _MOST_IDLE_LOOKUPS:
            break
        systems.progress("Waiting for more to arrive", at_first - left, at_first)
        time.sleep(pause.total_seconds())
    now = systems.settings.now()
    passes = systems.warehouse.rows(repair_passes(gaps_of(systems, layers), now, since=now - _RECENT))
    runs = History.of(systems, [layer.publisher for layer in layers]).records()
    keyless = rows_without_a_key(systems.report_dataset, layers, runs)
    return Verified(max(at_first - left, 0), still_open, passes, files_in_quarantine(systems, layers), keyless)
