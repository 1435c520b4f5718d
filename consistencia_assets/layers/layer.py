"""What a layer is made of."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row, Schema
from consistencia_assets.core.errors import System, SystemFault
from consistencia_assets.core.reading import Reading, Timing
from consistencia_assets.gaps.states import state_parameters
from consistencia_assets.runs.history import History, Publisher, recorded
from consistencia_assets.runs.record import RunRecord
from consistencia_assets.store.published import published_run
from consistencia_assets.store.report import Report
from consistencia_assets.store.work import Work

_SYSTEM_OF: Mapping[str, System] = {"index": "elk", "syntage": "syntage"}


@dataclass(frozen=True)
class Snapshot:
    """One side, as a work table of the reading."""

    name: str
    schema: Schema
    # The outside things that it is taken from: log, index, model, items or syntage.
    reads: tuple[str, ...]
    # Returns its rows.
    take: Callable[[Work, Reading], int]


@dataclass(frozen=True)
class Layer:
    name: str
    question: str
    timing: Timing
    report: Report
    # Taken in this order.
    snapshots: tuple[Snapshot, ...]
    # From the snapshots and `open_gaps`, builds `detail`, `missing`, `anomalies` and `looks`.
    compare: Callable[[Work, Reading], None]
    # From `open_gaps` and an empty `missing`, builds `looks`.
    look: Callable[[Work, Reading], None]
    # For each side, the query of its records that cannot be compared.
    uncomparable: Mapping[str, str]
    # Why its gaps cannot be sent to the pipeline, if they cannot.
    no_repair_because: str | None = None
    # The summary's columns that are no sums, from the rest of it and the detail.
    complete_summary: Callable[[Work, Row, list[Row]], Row] = lambda work, summary, detail: {}

    @property
    def reads(self) -> set[str]:
        return {name for snapshot in self.snapshots for name in snapshot.reads}

    @property
    def publisher(self) -> Publisher:
        return Publisher(self.name, self.report, self.timing.mode, systems_behind(self.reads))

    def record_of(self, systems: Systems, run_id: str) -> RunRecord | None:
        """With its details, if that run has published."""
        condition = "run_id = @run_id AND layer = @layer AND resultado != 'fallido'"
        return next(iter(recorded(systems, condition, run_id=run_id, layer=self.name)), None)

    def latest_record(self, systems: Systems, *, current: bool | None = None) -> RunRecord | None:
        """Of its runs that did not fail: the current ones, the others, or all."""
        records = reversed(History.of(systems, [self.publisher]).records())
        return next((one for one in records if not one.failed and current in (None, one.actual)), None)

    def latest_run(self, systems: Systems, *, current: bool | None = None) -> Row | None:
        """The summary's row that stands for that run."""
        record = self.latest_record(systems, current=current)
        return published_run(systems, self.report, record.report_run_id) if record else None

    def work(self, systems: Systems, reading: Reading) -> Work:
        """The reading's work, with every value that a layer's queries may name."""
        settings, run_at = systems.settings, reading.run_at
        # A sweep waits minutes on the API, so seconds of spilling to disk cost it nothing.
        frugal = "syntage" in self.reads
        # One Dagster run may have several layers.
        return Work(systems, f"{reading.id}-{self.name}", state_parameters(settings), frugal=frugal).given(
            layer=self.name,
            run_id=reading.id,
            run_at=run_at,
            mode=reading.mode,
            window_lower=reading.window.lower,
            window_end=reading.window.end,
            all_rfcs=not reading.rfcs,
            rfcs=reading.rfcs,
            settled_before=run_at - self.timing.settle_buffer(settings),
            due_before=run_at - timedelta(hours=settings.model_lag_hours),
        )


def systems_behind(reads: Iterable[str]) -> frozenset[System]:
    return frozenset(_SYSTEM_OF.get(name, "warehouse") for name in reads)


def require_truth(rows: int, reading: Reading, system: System, what: str) -> int:
    """An empty truth is far likelier a broken read than a quarter without invoices."""
    if not rows and not reading.rfcs:
        raise SystemFault(system, f"{what} is empty from {reading.window}, so nothing can be compared with it.")
    return rows
