"""Works out from the ledgers what is new of a layer or a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile

from consistencia_assets.compare.layer import Layer, gaps_of
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.gaps.counts import GapCounts
from consistencia_assets.monitoring.alerts import rules
from consistencia_assets.monitoring.alerts.ledger import AlertLedger, State
from consistencia_assets.runs.pending import with_pending
from consistencia_assets.runs.record import RunRecord

NO_CAUSE = "It was stopped, or a step that is not consistencia's failed."
# Quiet runs are read again rather than noted, until they are so many.
_MOST_UNNOTED = 100
# So many runs stay noted however old they look, since a clock that is ahead makes them all look old.
_FEWEST_NOTED = 50


@dataclass(frozen=True)
class Ending:
    """How a Dagster run ended. A repair has no row in the ledger of runs, and nor has a run that died at once."""

    run_id: str
    job: str
    created: float
    failure: str | None = None


@dataclass
class News:
    systems: Systems
    # Those whose runs and gaps are looked at.
    layers: Sequence[Layer]
    records: list[RunRecord] = field(default_factory=list)
    # By layer. Empty if the warehouse cannot be read.
    gap_counts: dict[str, Row] = field(default_factory=dict)
    _counts: GapCounts = field(default_factory=GapCounts)

    def __post_init__(self) -> None:
        # Before the ledger, so that a row that moves there in between is not missed.
        self.records = with_pending(self.systems.settings)

    def read(self, ledger: AlertLedger) -> None:
        """What has been said first, since the rest may fail. The runs last, so that any whose gaps count is there."""
        ledger.read({})
        if self.layers:
            self._read_runs(ledger, gaps_of(self.systems, self.layers).counts())

    def is_quiet(self, ledger: AlertLedger, counted: GapCounts, endings: Sequence[Ending]) -> bool:
        """In one query. The counts are from before the lock, so they may show that there is no news, but give none."""
        trial = replace(self)
        try:
            trial._read_runs(ledger, counted)
        except SystemFault:
            return False
        for layer in self.layers:
            state = ledger.states.get(layer.name, State())
            after = state.model_copy(deep=True)
            if list(trial.of_layer(layer, after, endings)) or after.said != state.said:
                return False
        self.records, self.gap_counts, self._counts = trial.records, trial.gap_counts, counted
        return True

    def _read_runs(self, ledger: AlertLedger, counts: GapCounts) -> None:
        def since(layer: Layer) -> datetime:
            return _since(layer, ledger.states.get(layer.name, State()))

        rows = ledger.read({one.name: min(since(one), _since(one, State())) for one in self.layers})
        starts = {one.name: since(one) for one in self.layers}
        written = [record for record in rows if record.recorded_at >= starts[record.layer]]
        # A run that was killed just after its commit has a row in both places.
        known = {record.attempt for record in written}
        waiting = [record for record in self.records if record.attempt not in known]
        self.records = sorted([*written, *waiting], key=lambda record: record.recorded_at)
        # A gap that became persistent under a clock that was ahead has been reported, and is awaited all the same.
        by_layer = (row | {"persistentes": row["abiertos_alguna_vez_persistentes"]} for row in counts.by_layer())
        self.gap_counts = {row["layer"]: row for row in by_layer if row["layer"] in starts}
        self._counts = counts

    def unseen(self, layer: Layer, state: State) -> list[RunRecord]:
        own = [one for one in self.records if one.layer == layer.name and one.recorded_at >= _since(layer, state)]
        return [record for record in own if _key(record) not in state.seen]

    def of_layer(self, layer: Layer, state: State, endings: Sequence[Ending]) -> Iterator[rules.Change]:
        records, said = self.unseen(layer, state), state.said
        plausible = self.systems.settings.now() + CLOCK_TOLERANCE
        current = [one for one in self.records if one.layer == layer.name and one.actual and one.run_at <= plausible]
        latest = max(reversed(current), key=lambda record: record.run_at, default=None)
        for record in records:
            state.seen[_key(record)] = record.recorded_at
            if record.failed:
                yield from rules.failure(layer.name, str(record.error), said)
            else:
                yield from rules.findings(layer, record, said, self.systems.settings.alert_min)
                if record.is_a_load and record.details.ends_a_failure:
                    yield from rules.loads_again(layer.name, said)
        if counts := self.gap_counts.get(layer.name):
            yield from rules.gaps(layer, counts, lambda: self._open_by_group(layer), said)
        failed = [ending.run_id for ending in endings if ending.failure and ending.job == layer.name]
        since_a_failure = takewhile(lambda record: not record.failed, reversed(records))
        if latest and latest in list(since_a_failure) and latest.completo and latest.run_id not in failed:
            yield from rules.recovery(layer.name, said)
        if records:
            since, noted = _since(layer, state), sorted(state.seen.values())
            oldest_kept = noted[-_FEWEST_NOTED] if len(noted) > _FEWEST_NOTED else since
            state.since = max(since, min(oldest_kept, records[-1].recorded_at - STALE_AFTER))
            state.seen = {key: moment for key, moment in state.seen.items() if moment >= state.since}
        state.is_unsaved |= len(records) > _MOST_UNNOTED or any(one.failed or one.details.new_gaps for one in records)

    def of_job(self, ending: Ending, state: State) -> Iterator[rules.Change]:
        """A run and the sensor may both bring the same ending."""
        position = (ending.created, ending.failure is not None)
        # A row of the ledger says more. If it has published, what stopped it later was no fault of ours.
        is_told = any(
            one.run_id == ending.run_id and (one.failed or ending.failure == NO_CAUSE) for one in self.records
        )
        if position <= state.latest_ending or is_told:
            return
        state.latest_ending = position
        state.is_unsaved |= ending.failure is not None
        if ending.failure is None:
            yield from rules.recovery(ending.job, state.said)
        else:
            yield from rules.failure(ending.job, ending.failure, state.said)

    def _open_by_group(self, layer: Layer) -> list[Row]:
        return self._counts.open_by_group(layer.name) if layer.groups_are else []


def _since(layer: Layer, state: State) -> datetime:
    """At first, older runs than its schedule's last are history that nobody is waiting to hear of."""
    now = datetime.now(UTC)
    # A later one was stored under a clock that was ahead, and would hide every run until then.
    if state.since and state.since <= now:
        return state.since
    return now - max(STALE_AFTER, layer.schedule.stale_after if layer.schedule else STALE_AFTER)


def _key(record: RunRecord) -> str:
    return f"{record.run_id} {record.resultado}"
