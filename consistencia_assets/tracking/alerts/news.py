"""`News`, which holds what the ledgers say now, and gives it to the rules to find what has not been reported yet.

A `State` holds what alerts have already reported about one layer or job. A layer is degraded when several of its runs
in a row have failed, or when the system that failed it is degraded. It is stale when it is overdue for a complete run.

The rules are the functions of rules.py, for findings and gaps, and of outages.py, for failures. They compare the
present with a state's `memory`, update that memory, and give a `Change` for each piece of news.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import STALE_AFTER, Settings
from consistencia_assets.core.times import CLOCK_TOLERANCE
from consistencia_assets.tracking.alerts import outages, rules
from consistencia_assets.tracking.alerts.ledger import State
from consistencia_assets.tracking.alerts.memory import AlertMemory, Reminders
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.overdue_loads import overdue_loads
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.health import Health, failures_in_a_row, health_without_the_ledger
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import JOB_MODE, Cause, RunRecord
from consistencia_assets.tracking.runs.sources import DEGRADED_AT, failed_sources
from consistencia_assets.warehouse.interface import Row

# The failure of a Dagster run in which none of our steps raised an error.
NO_CAUSE = "It was stopped, or a step that is not consistencia's failed."
# Saving a state takes a BigQuery job, so runs with no news are just read again next time, until there are this many.
_MOST_UNSAVED_RUNS = 100
# This many runs stay in `State.seen` however old they look, since a clock that is ahead makes them all look old.
_FEWEST_SEEN_RUNS = 50


@dataclass(frozen=True)
class Ending:
    """How a Dagster run ended. It covers what has no row in the ledger of runs: a repair, or a run that died early."""

    run_id: str
    # The name of the job, which for a layer's job is that of the layer.
    job: str
    # When the run was created, in seconds since 1970.
    created: float
    # Why it failed, in our own words. None means that it succeeded.
    failure: str | None = None
    remedy: str | None = None


@dataclass(frozen=True)
class News:
    """The facts from which alerts are made. facts.py fills them in, as far as the warehouse can be read."""

    settings: Settings
    # All the layers of the project, since the runs of any of them count towards a degraded system.
    in_use: Sequence[Layer]
    reminders: Reminders
    # The recent runs, with those that wait in the state directory. The oldest comes first.
    records: Sequence[RunRecord]
    # The rows of `GapCounts.by_layer`, by the name of the layer.
    gap_counts: Mapping[str, Row] = field(default_factory=dict)
    # What the rules for gaps need, by the name of the layer.
    gaps: Mapping[str, rules.LayerGaps] = field(default_factory=dict)
    # The health of every layer and system. It is read only if a run has failed or was incomplete.
    health: Health | None = None
    # Whether a stale feed was reported a short while ago. Feeds are proved one after another, so they turn stale
    # minutes apart. Once one has been reported, the others wait a while, and are then reported together.
    is_stale_feed_just_alerted: bool = False
    # The failure that cut the reading short, if one did.
    error: SystemFault | None = None

    def unseen(self, layer: Layer, state: State) -> list[RunRecord]:
        """The layer's recent runs that its state has not taken into account yet, oldest first."""
        start = start_of_news(layer, state)
        own = [record for record in self.records if record.layer == layer.name and record.recorded_at >= start]
        return [record for record in own if _key(record) not in state.seen]

    def of_layer(
        self, layer: Layer, state: State, endings: Sequence[Ending], *, is_stale: bool = False, is_overdue: bool = False
    ) -> list[Change]:
        """The changes to report about the layer. It updates `state`, so a second call finds none.

        `is_stale` is for a caller that knows the layer to be stale. Otherwise only a run that ended badly shows that.
        `is_overdue` is for one that knows a feed to be overdue for a load.
        """
        records, memory = self.unseen(layer, state), state.memory
        changes = list(self._of_runs_and_gaps(layer, records, memory, endings))
        condition = self._condition(layer, records, is_stale)
        # Only a feed writes its copy.
        if layer.writes_its_copy and self.is_stale_feed_just_alerted:
            condition = replace(condition, stale=False)
        _note_as_seen(layer, records, state)
        changes = outages.with_condition(Subject(layer.name, layer), changes, condition, memory, self.reminders)
        return [*changes, *overdue_loads(layer, records, memory, self.reminders, is_overdue=is_overdue)]

    def of_job(self, ending: Ending, state: State) -> list[Change]:
        """The changes to report for the end of a Dagster run. It updates `state`, which is that of the run's job."""
        # The run itself and the sensor may both bring the same ending, and the second must change nothing. So endings
        # are ordered, and only one that comes after the last counts. Of one run's endings, a failure comes last.
        position = (ending.created, ending.failure is not None)
        # A layer's failure that is in the ledger of runs is reported from there, with more detail. And if a run has
        # published, whatever stopped it afterwards was not a failure of ours. A job's own row (JOB_MODE) only keeps the
        # error's text, and no alert is made from it.
        is_in_the_ledger = any(
            record.run_id == ending.run_id and record.mode != JOB_MODE and (record.failed or ending.failure == NO_CAUSE)
            for record in self.records
        )
        if position <= state.latest_ending or is_in_the_ledger:
            return []
        state.latest_ending = position
        state.is_unsaved |= ending.failure is not None
        subject = Subject(ending.job, next((layer for layer in self.in_use if layer.name == ending.job), None))
        if ending.failure is None:
            changes = list(outages.recovery(subject, state.memory))
        else:
            changes = list(outages.failure(subject, Cause(text=ending.failure, remedy=ending.remedy), state.memory))
        condition = outages.Condition(has_just_failed=ending.failure is not None)
        return outages.with_condition(subject, changes, condition, state.memory, self.reminders)

    def _of_runs_and_gaps(
        self, layer: Layer, records: Sequence[RunRecord], memory: AlertMemory, endings: Sequence[Ending]
    ) -> Iterator[Change]:
        """What the unseen runs in `records` and the layer's gaps show, in the order in which a message gives it."""
        subject, alert_min = Subject(layer.name, layer), self.settings.alert_min
        other_findings: list[Change] = []
        for record in records:
            if record.failed:
                yield from outages.failure(subject, record.cause, memory)
            else:
                other_findings += rules.findings(layer, record, memory, alert_min)
                if record.is_a_load and record.details.ends_a_failure:
                    yield from outages.loads_again(subject, memory)
        if gaps := self.gaps.get(layer.name):
            yield from rules.gaps(layer, gaps, memory, alert_min, self.reminders)
        # These come after the gaps, so that a loss gives the message its title.
        yield from other_findings
        if self._runs_again(layer, records, endings):
            yield from outages.recovery(subject, memory)

    def _runs_again(self, layer: Layer, records: Sequence[RunRecord], endings: Sequence[Ending]) -> bool:
        """Whether the layer's latest current run is complete, is among `records`, and has no failure after it."""
        # A run that is dated after this time had a wrong clock, and proves nothing.
        plausible = self.settings.now() + CLOCK_TOLERANCE
        current = [
            record
            for record in self.records
            if record.layer == layer.name and record.actual and record.run_at <= plausible
        ]
        latest = max(reversed(current), key=lambda record: record.run_at, default=None)
        if latest is None or not latest.completo:
            return False
        since_a_failure = list(takewhile(lambda record: not record.failed, reversed(records)))
        failed_in_dagster = [ending.run_id for ending in endings if ending.failure and ending.job == layer.name]
        return latest in since_a_failure and latest.run_id not in failed_in_dagster

    def _condition(self, layer: Layer, records: Sequence[RunRecord], is_stale: bool) -> outages.Condition:
        """Whether the unseen runs in `records` have left the layer degraded or stale."""
        if not any(map(ended_badly, records)):
            return outages.Condition(stale=is_stale)
        health = self.health or health_without_the_ledger(self.settings, self.in_use)
        own = next((layer_health for layer_health in health.layers if layer_health.layer.name == layer.name), None)
        failures = own.failures if own else failures_in_a_row(layer, self.records)
        # After DEGRADED_AT failures in a row, the alert names the layer as degraded. If the system that caused the last
        # failure is degraded, it names that system instead. A `source` here is any system or connection that runs read.
        degraded = layer.name if len(failures) >= DEGRADED_AT else None
        blamed = failed_sources(failures[-1], layer.publisher.connections) if failures else []
        if any(source in health.sources and health.sources[source].degraded for source in blamed):
            degraded = failures[-1].failed_system
        has_failed = any(record.failed for record in records)
        return outages.Condition(has_failed, degraded, stale=is_stale or bool(own and own.stale))


def ended_badly(record: RunRecord) -> bool:
    """Whether the run may have left its layer degraded or stale."""
    return record.failed or (record.actual and not record.completo)


def start_of_news(layer: Layer, state: State) -> datetime:
    """The time from which the layer's runs can be news, by the machine's own clock.

    If the state has no such time, the result is early enough to include the last run that the schedule called for.
    Older runs are not news.
    """
    now = datetime.now(UTC)
    # A time in the future was stored under a clock that was ahead, and would hide every run until then.
    if state.since and state.since <= now:
        return state.since
    return now - max(STALE_AFTER, layer.schedule.stale_after if layer.schedule else STALE_AFTER)


def _note_as_seen(layer: Layer, records: Sequence[RunRecord], state: State) -> None:
    """Adds the runs to `state.seen`, and moves `state.since` forward so that the oldest runs can be dropped from it.

    `state.since` stays STALE_AFTER (about a day) behind the newest run, because another machine may still store a row
    that is dated earlier.
    """
    if not records:
        return
    state.seen |= {_key(record): record.recorded_at for record in records}
    start, times = start_of_news(layer, state), sorted(state.seen.values())
    oldest_kept = times[-_FEWEST_SEEN_RUNS] if len(times) > _FEWEST_SEEN_RUNS else start
    state.since = max(start, min(oldest_kept, records[-1].recorded_at - STALE_AFTER))
    state.seen = {key: moment for key, moment in state.seen.items() if moment >= state.since}
    state.is_unsaved |= len(records) > _MOST_UNSAVED_RUNS or any(record.failed for record in records)


def _key(record: RunRecord) -> str:
    """The record's key in `State.seen`. One run can have two records, as when it loads a feed and its proof fails."""
    return f"{record.run_id} {record.resultado}"
