"""Works out from the ledgers what is new of a layer or a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import RUN_TIME_LIMIT, STALE_AFTER
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts import outages, rules
from consistencia_assets.tracking.alerts.ledger import AlertLedger, State
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.said import Reminders, Said
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.health import Health, failures_in_a_row, health_without_the_ledger, read_health
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import JOB_MODE, Cause, RunRecord
from consistencia_assets.tracking.runs.sources import DEGRADED_AT, failed_sources
from consistencia_assets.warehouse.interface import Row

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
    remedy: str | None = None


@dataclass
class News:
    systems: Systems
    # Those whose runs and gaps are looked at.
    layers: Sequence[Layer]
    # All the layers of the project, since the runs of any of them count towards a degraded system.
    in_use: Sequence[Layer]
    records: list[RunRecord] = field(default_factory=list)
    # By layer. Empty if the warehouse cannot be read.
    gap_counts: dict[str, Row] = field(default_factory=dict)
    _gaps: dict[str, rules.LayerGaps] = field(default_factory=dict)
    # It is read only after a run that failed or was incomplete.
    _health: Health | None = None
    # Feeds are proved one after another, so they turn stale minutes apart. After the first, the rest wait a while.
    _is_stale_feed_just_told: bool = False

    def __post_init__(self) -> None:
        # Before the ledger, so that a row that moves there in between is not missed.
        settings = self.systems.settings
        self.records = with_pending(settings)
        self.reminders = Reminders(settings.now(), settings.alert_remind_days)

    def read(self, ledger: AlertLedger) -> None:
        """What has been said first, since the rest may fail. The runs last, so that any whose gaps count is there."""
        ledger.read({})
        if self.layers:
            self._read_runs(ledger, gaps_of(self.systems, self.layers).counts())

    def is_quiet(self, ledger: AlertLedger, counted: GapCounts, endings: Sequence[Ending], run_id: str | None) -> bool:
        """In one query. The counts are from before the lock, so they may show that there is no news, but give none."""
        trial = replace(self)
        try:
            trial._read_runs(ledger, counted)
        except SystemFault:
            return False
        for layer in self.layers:
            state = ledger.states.get(layer.name, State())
            # A run that came after the one that counted may have opened gaps which the counts lack.
            if any(record.run_id != run_id for record in trial.unseen(layer, state)[-1:]):
                return False
            after = state.model_copy(deep=True)
            if trial.of_layer(layer, after, endings) or after.said != state.said:
                return False
        vars(self).update(vars(trial))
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
        states = {layer.name: ledger.states.get(layer.name, State()) for layer in self.layers}
        self._gaps = {
            layer.name: rules.LayerGaps(
                row, counts.open_by_group(layer.name), self._new_gaps(layer, states[layer.name])
            )
            for layer in self.layers
            if (row := self.gap_counts.get(layer.name))
        }
        feeds = [states[layer.name].said for layer in self.layers if layer.writes_its_copy]
        told_at = [said.told_at["runs"] for said in feeds if said.stale and "runs" in said.told_at]
        self._is_stale_feed_just_told = any(abs(self.reminders.now - moment) < RUN_TIME_LIMIT for moment in told_at)
        if any(_ended_badly(record) for layer in self.layers for record in self.unseen(layer, states[layer.name])):
            self._health = read_health(self.systems, self.in_use)

    def _new_gaps(self, layer: Layer, state: State) -> list[Row] | None:
        """None, with no query, unless enough gaps are open for a mass loss."""
        said = state.said
        if not (self.gap_counts[layer.name]["en_masa"] or said.lacks_told_runs):
            return None
        work = layer.gaps(self.systems).on().given(layer=layer.name, by_group=layer.groups_are is not None)
        # Where it is not known which gaps a mass loss had, they are those of the runs that were taken into account.
        unseen = [record.run_id for record in self.unseen(layer, state)]
        work = work.given(told_runs=sorted(said.told_runs or ()), all_were_told=said.lacks_told_runs, but_runs=unseen)
        return work.given(closed_too=True).rows("tracking/alerts/new_gaps.sql")

    def unseen(self, layer: Layer, state: State) -> list[RunRecord]:
        own = [one for one in self.records if one.layer == layer.name and one.recorded_at >= _since(layer, state)]
        return [record for record in own if _key(record) not in state.seen]

    def of_layer(
        self, layer: Layer, state: State, endings: Sequence[Ending], *, is_stale: bool = False
    ) -> list[Change]:
        """A layer `is_stale` where the caller knows so. After a run that ended badly, health is asked too."""
        records, said = self.unseen(layer, state), state.said
        changes = list(self._of_runs_and_gaps(layer, records, said, endings))
        condition = self._condition(layer, records, is_stale)
        if layer.writes_its_copy and self._is_stale_feed_just_told:
            condition = replace(condition, stale=False)
        _note_as_seen(layer, records, state)
        return outages.with_condition(Subject(layer.name, layer), changes, condition, said, self.reminders)

    def _of_runs_and_gaps(
        self, layer: Layer, records: Sequence[RunRecord], said: Said, endings: Sequence[Ending]
    ) -> Iterator[Change]:
        subject, settings = Subject(layer.name, layer), self.systems.settings
        not_comparable: list[Change] = []
        for record in records:
            if record.failed:
                yield from outages.failure(subject, record.cause, said)
            else:
                not_comparable += rules.findings(layer, record, said, settings.alert_min)
                if record.is_a_load and record.details.ends_a_failure:
                    yield from outages.loads_again(subject, said)
        if gaps := self._gaps.get(layer.name):
            yield from rules.gaps(layer, gaps, said, settings.alert_min, self.reminders)
        # After the gaps, so that a loss gives the message its title.
        yield from not_comparable
        plausible = settings.now() + CLOCK_TOLERANCE
        current = [one for one in self.records if one.layer == layer.name and one.actual and one.run_at <= plausible]
        latest = max(reversed(current), key=lambda record: record.run_at, default=None)
        failed = [ending.run_id for ending in endings if ending.failure and ending.job == layer.name]
        since_a_failure = takewhile(lambda record: not record.failed, reversed(records))
        if latest and latest in list(since_a_failure) and latest.completo and latest.run_id not in failed:
            yield from outages.recovery(subject, said)

    def _condition(self, layer: Layer, records: Sequence[RunRecord], is_stale: bool) -> outages.Condition:
        if not any(map(_ended_badly, records)):
            return outages.Condition(stale=is_stale)
        health = self._health or health_without_the_ledger(self.systems.settings, self.in_use)
        own = next((one for one in health.layers if one.layer.name == layer.name), None)
        failures = own.failures if own else failures_in_a_row(layer, self.records)
        degraded = layer.name if len(failures) >= DEGRADED_AT else None
        blamed = failed_sources(failures[-1], layer.publisher.connections) if failures else []
        if any(source in health.sources and health.sources[source].degraded for source in blamed):
            degraded = failures[-1].failed_system
        has_failed = any(record.failed for record in records)
        return outages.Condition(has_failed, degraded, stale=is_stale or bool(own and own.stale))

    def of_job(self, ending: Ending, state: State) -> list[Change]:
        """A run and the sensor may both bring the same ending."""
        position = (ending.created, ending.failure is not None)
        # A row of the ledger says more. If it has published, what stopped it later was no fault of ours.
        is_told = any(
            one.run_id == ending.run_id and one.mode != JOB_MODE and (one.failed or ending.failure == NO_CAUSE)
            for one in self.records
        )
        if position <= state.latest_ending or is_told:
            return []
        state.latest_ending = position
        state.is_unsaved |= ending.failure is not None
        subject = Subject(ending.job, next((layer for layer in self.in_use if layer.name == ending.job), None))
        if ending.failure is None:
            changes = list(outages.recovery(subject, state.said))
        else:
            changes = list(outages.failure(subject, Cause(text=ending.failure, remedy=ending.remedy), state.said))
        condition = outages.Condition(has_just_failed=ending.failure is not None)
        return outages.with_condition(subject, changes, condition, state.said, self.reminders)


def _note_as_seen(layer: Layer, records: Sequence[RunRecord], state: State) -> None:
    if not records:
        return
    state.seen |= {_key(record): record.recorded_at for record in records}
    since, noted = _since(layer, state), sorted(state.seen.values())
    oldest_kept = noted[-_FEWEST_NOTED] if len(noted) > _FEWEST_NOTED else since
    state.since = max(since, min(oldest_kept, records[-1].recorded_at - STALE_AFTER))
    state.seen = {key: moment for key, moment in state.seen.items() if moment >= state.since}
    state.is_unsaved |= len(records) > _MOST_UNNOTED or any(record.failed for record in records)


def _ended_badly(record: RunRecord) -> bool:
    """Whether the run may have left its layer degraded or stale."""
    return record.failed or (record.actual and not record.completo)


def _since(layer: Layer, state: State) -> datetime:
    """At first, older runs than its schedule's last are history that nobody is waiting to hear of."""
    now = datetime.now(UTC)
    # A later one was stored under a clock that was ahead, and would hide every run until then.
    if state.since and state.since <= now:
        return state.since
    return now - max(STALE_AFTER, layer.schedule.stale_after if layer.schedule else STALE_AFTER)


def _key(record: RunRecord) -> str:
    return f"{record.run_id} {record.resultado}"
