"""Works out from the ledgers how each layer is doing, and whether each outside system answers.

`status` and the asset `health` both show it, and take from `Verdict` whether a layer is well.

A source here is an outside system, or one connection of it, on either side of a comparison. A layer or a source is
degraded after DEGRADED_AT failed runs in a row. A layer is stale when it is overdue for a complete current run. A spot
check is a run of a few named RFCs, and like a backfill it says nothing of the present.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile

from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.gaps.derivation import by_layer
from consistencia_assets.tracking.layers.acknowledged import Acknowledged, list_acknowledged
from consistencia_assets.tracking.layers.checks import FailedCheck
from consistencia_assets.tracking.layers.layer import Layer, gaps_of, systems_of
from consistencia_assets.tracking.layers.summaries import summaries_of
from consistencia_assets.tracking.runs.frequency import loads_and_runs
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import RunRecord, total
from consistencia_assets.tracking.runs.sources import (
    DEGRADED_AT,
    SourceHealth,
    Sources,
    local_sources_health,
    sources_behind,
    sources_health,
    with_shown_names,
)
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query, Row
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import WorkArea

WELL, NOT_RUN = "well", "no current run"
# A project may have hundreds of feeds, and each reading takes a thread.
_READ_AT_ONCE = 8


@dataclass(frozen=True)
class LayerHealth:
    """What is known of one layer now."""

    layer: Layer
    # The open gaps include the persistent and the acknowledged ones.
    open_gaps: int
    persistent_gaps: int
    acknowledged_gaps: int
    # Its latest current run, failed or not. None if it has had only backfills, spot checks or loads.
    last_run: RunRecord | None
    # The summary's row for the latest current run that did not fail. It is empty if there is no such run.
    summary: Row
    # The number of open gaps that belong to a mass loss.
    mass_loss: int = 0
    # Whether the run of `summary` could compare every key.
    complete: bool = False
    last_complete_at: datetime | None = None
    # The end of the last complete run's window.
    certified_until: datetime | None = None
    # When the layer is overdue for a complete run, and whether that time has come.
    stale_at: datetime | None = None
    stale: bool = False
    # Its current runs, and a feed's loads, that have failed since one last worked. The oldest comes first.
    failures: Sequence[RunRecord] = ()
    # For a feed with a frequency of its own whose next load is overdue, the time since its last load.
    unloaded_for: timedelta | None = None

    @property
    def degraded(self) -> bool:
        return len(self.failures) >= DEGRADED_AT

    @property
    def has_failed(self) -> bool:
        return bool(self.failures or (self.last_run and self.last_run.failed))

    @property
    def has_urgent_gaps(self) -> bool:
        return bool(self.persistent_gaps or self.mass_loss)

    @property
    def has_findings(self) -> bool:
        """Whether an unacknowledged gap is open, or a row had no key, which is a finding though it cannot be a gap."""
        return bool(self.open_gaps > self.acknowledged_gaps or self.summary.get("no_key"))

    @property
    def doubt(self) -> str | None:
        """Why the layer's counts cannot be trusted now, as a message for the user. None means that they can."""
        name = self.layer.name
        # A feed that keeps failing is no longer loaded, so its copy itself is in doubt.
        if self.degraded and self.layer.writes_its_copy:
            return f"{name} is degraded: it has failed {len(self.failures)} times running. {self.failures[-1].error}"
        stale = f"{name} is stale. " if self.stale else ""
        # With no summary, no current run has ever worked.
        if self.last_run and self.last_run.failed and not self.summary:
            return f"Every run of {name} has failed. The last: {self.last_run.error}"
        # A load that worked does not make up for a proof that failed.
        if failure := next((run for run in (*self.failures[-1:], self.last_run) if run and run.failed), None):
            what = "proof" if self.layer.writes_its_copy else "run"
            if failure.is_a_load:
                what = "load"
            return f"{stale}The last {what} of {name} failed: {failure.error}"
        if self.unloaded_for:
            hours = self.unloaded_for // timedelta(hours=1)
            return f"{name} is stale: no load of it has been recorded for {hours} hours. See that the cycle runs."
        # The last doubt is an incomplete run. A stale layer is reported only as stale. A layer is not called incomplete
        # if it has had no current run, or if it checks only the groups which it is given.
        if stale or self.complete or not (self.layer.covers_all_keys and self.last_run):
            return stale.strip() or None
        return f"The last run of {name} could not compare every {self.layer.public_group_noun or 'key'}."

    def row(self) -> Row:
        """The layer as `status --json` gives it."""
        return {
            "layer": self.layer.name,
            "last_run": self.last_run and self.last_run.run_at,
            "last_result": self.last_run and self.last_run.resultado,
            "last_complete_run": self.last_complete_at,
            "certified_until": self.certified_until,
            "open_gaps": self.open_gaps,
            "persistent_gaps": self.persistent_gaps,
            "acknowledged_gaps": self.acknowledged_gaps,
            "stale": self.stale or bool(self.unloaded_for),
            "consecutive_failures": len(self.failures),
            "degraded": self.degraded,
        }


@dataclass(frozen=True)
class Health:
    """What is known of the project now."""

    # The layers that have had a current run, have a gap open, or have a load that failed or is overdue.
    layers: list[LayerHealth]
    sources: Sources
    # The layer that the user is told to run first, if none has run yet.
    first_layer: str
    # The counts of gaps that the layers' own were taken from.
    gaps: GapCounts = field(default_factory=GapCounts)
    # By the name of each mail feed that has some, the quarantined files that nobody has acknowledged.
    quarantine: Mapping[str, list[Row]] = field(default_factory=dict)
    # The acknowledgements in force, the latest first.
    acknowledged: Sequence[Acknowledged] = ()
    # While no layer has had a current run, the names of the feeds that have loaded.
    only_loaded: Sequence[str] = ()

    @property
    def has_findings(self) -> bool:
        """Whether something is known to be wrong or quarantined, and nobody has acknowledged it."""
        return bool(self.quarantine) or any(layer_health.has_findings for layer_health in self.layers)

    @property
    def doubt(self) -> str | None:
        """All the reasons why the counts cannot be trusted now, as one message. None means that they can."""
        reasons = [layer_health.doubt for layer_health in self.layers if layer_health.doubt]
        if not _has_a_current_run(self.layers):
            return " ".join([*reasons, self._how_to_start])
        # The sources that have failed several runs, and have never answered one.
        silent = [
            name
            for name, source in with_shown_names(self.sources).items()
            if source.degraded and not source.last_success_at
        ]
        return " ".join([*reasons, *(f"Every run that needed {name} has failed." for name in silent)]) or None

    @property
    def _how_to_start(self) -> str:
        """Why nothing is known before the first current run, and which run to start with."""
        if not self.only_loaded:
            start = f"Start with `consistencia run {self.first_layer}`."
            return f"No current run has been published, so nothing is known. {start}"
        if len(self.only_loaded) == 1:
            [feed] = self.only_loaded
            return (
                f"{feed} has loaded, and only needs a proof, which compares its copy with the source."
                f" Start with `consistencia run {feed}`."
            )
        return (
            f"{len(self.only_loaded):,} feeds have loaded, and only need a proof, which compares each copy with its"
            " source. Start with `consistencia run --feeds`."
        )


@dataclass(frozen=True)
class Verdict:
    """Whether one layer is well. Its failed checks and its groups that are too large change no exit code."""

    layer: Layer
    # None if the layer is not among `Health.layers`.
    health: LayerHealth | None
    # Its quarantined files that nobody has acknowledged.
    quarantine: Sequence[Row] = ()
    failed_checks: Sequence[FailedCheck] = ()
    # The groups that need more requests than a run may make.
    too_large: Sequence[str] = ()

    @property
    def state(self) -> str:
        """The gravest thing that is true of the layer, in a few words."""
        health = self.health
        states = {
            "degraded": health and health.degraded,
            "failed": health and health.has_failed,
            "stale": health and (health.stale or health.unloaded_for),
            "incomplete": health and health.doubt,
            "quarantined files": self.quarantine,
            "urgent": self.is_urgent,
            "has findings": health and health.has_findings,
            "partly too large": self.too_large,
            "a check fails": self.failed_checks,
            NOT_RUN: not (health and health.last_run),
        }
        return next((state for state, holds in states.items() if holds), WELL)

    @property
    def needs_attention(self) -> bool:
        return self.state not in (WELL, NOT_RUN)

    @property
    def is_urgent(self) -> bool:
        """Whether a person should act now, because something is lost or a loss would not be seen."""
        if self.health and (self.health.doubt or self.health.has_urgent_gaps):
            return True
        return bool(self.quarantine) or any(check.is_urgent for check in self.failed_checks)


def verdicts_from(health: Health, layers: Sequence[Layer]) -> list[Verdict]:
    """A verdict for each layer from `health` alone, and so without failed checks or groups that are too large."""
    by_name = {layer_health.layer.name: layer_health for layer_health in health.layers}
    return [Verdict(layer, by_name.get(layer.name), health.quarantine.get(layer.name, ())) for layer in layers]


def read_verdicts(systems: Systems, health: Health, layers: Sequence[Layer]) -> list[Verdict]:
    """The whole verdict for each layer."""

    def completed(verdict: Verdict) -> Verdict:
        layer, known = verdict.layer, verdict.health
        run_id = known.last_run.run_id if known and known.last_run and not known.last_run.failed else None
        failed = layer.failed_checks(systems, known.summary if known else {}, run_id)
        return replace(verdict, failed_checks=failed, too_large=layer.too_large(systems))

    readings = [partial(completed, verdict) for verdict in verdicts_from(health, layers)]
    work, starts = WorkArea(systems.warehouse), range(0, len(readings), _READ_AT_ONCE)
    return [verdict for start in starts for verdict in work.together(*readings[start : start + _READ_AT_ONCE])]


def _has_a_current_run(layers: Sequence[LayerHealth]) -> bool:
    """Whether some layer has had a current run of all its keys, failed or not."""
    return any(layer_health.last_run and layer_health.layer.covers_all_keys for layer_health in layers)


def layer_states(history: History, layers: Sequence[Layer]) -> Query | None:
    """A row for each layer that has had a current run: how its last runs ended, and whether it is stale.

    layer_states.sql describes the columns. This returns None before any run.
    """
    if (runs := history.runs) is None:
        return None
    limits = {layer.name: layer.schedule.stale_after // timedelta(seconds=1) for layer in layers if layer.schedule}
    stale_seconds = by_layer(limits, otherwise="CAST(NULL AS INT64)")
    now = Clock.of(history.systems.settings).now
    return sql_file("tracking/layer_states.sql", runs=runs, stale_seconds=stale_seconds, now=now)


def read_states(history: History, layers: Sequence[Layer]) -> dict[str, Row]:
    """The rows of `layer_states`, by the name of the layer."""
    query = layer_states(history, layers)
    return {row["layer"]: row for row in history.systems.warehouse.rows(query)} if query else {}


def read_health(systems: Systems, all_layers: Sequence[Layer], *, closed_gaps_too: bool = False) -> Health:
    """Reads the health of every layer and system. It also counts the runs that wait in the state directory.

    `closed_gaps_too` adds the closed gaps to `Health.gaps`, which takes longer.
    """
    history = History.of(systems, [layer.publisher for layer in all_layers])
    names = {layer.name for layer in all_layers}
    stored, states, gaps, quarantine, acknowledgements = WorkArea(systems.warehouse).together(
        history.records,
        lambda: read_states(history, all_layers),
        lambda: gaps_of(systems, all_layers).counts(closed_too=closed_gaps_too),
        lambda: {layer.name: files for layer in all_layers if (files := layer.in_quarantine(systems))},
        lambda: list_acknowledged(systems, all_layers),
    )
    records = [record for record in with_pending(systems.settings, stored) if record.layer in names]
    current_runs = {name: state["report_run_id"] for name, state in states.items() if state["report_run_id"]}
    summaries = summaries_of(systems.report_dataset, all_layers, current_runs)
    layers = []
    for layer in all_layers:
        runs = [record for record in records if record.layer == layer.name and record.actual]
        failures = failures_in_a_row(layer, records)
        own = gaps.open_by_group(layer.name)
        unloaded_for = _overdue_load(layer, records, systems.settings.now())
        if not (runs or own or failures or unloaded_for):
            continue
        open_gaps, persistent, acknowledged = (total(own, name) for name in ("abiertos", "persistentes", "aceptados"))
        health = LayerHealth(
            layer,
            open_gaps,
            persistent,
            acknowledged,
            last_run=runs[-1] if runs else None,
            summary={},
            failures=failures,
            unloaded_for=unloaded_for,
            mass_loss=total(own, "en_masa"),
        )
        if state := states.get(layer.name):
            health = replace(
                health,
                summary=summaries.get(layer.name, {}),
                complete=state["completo"],
                last_complete_at=state["ultimo_completo"],
                certified_until=state["watermark"],
                stale_at=state["stale_at"],
                stale=state["stale"],
            )
        layers.append(health)
    sources = sources_health(records, {layer.name: layer.publisher.connections for layer in all_layers})
    loaded = [] if _has_a_current_run(layers) else [layer.name for layer in all_layers if layer.has_loaded(systems)]
    return Health(
        layers, _sources_of(all_layers, sources), all_layers[0].name, gaps, quarantine, acknowledgements, loaded
    )


def failures_in_a_row(layer: Layer, records: Sequence[RunRecord]) -> list[RunRecord]:
    """The layer's current runs and loads that have failed since one last worked. Both lists are oldest first."""
    return list(takewhile(lambda record: record.failed, reversed(loads_and_runs(layer.name, records))))[::-1]


def _overdue_load(layer: Layer, records: Sequence[RunRecord], now: datetime) -> timedelta | None:
    """The time since the feed's last load, if that is longer than its frequency allows. Otherwise None."""
    loaded_at = _last_load(layer, records)
    return now - loaded_at if layer.frequency and loaded_at and now - loaded_at > layer.frequency.stale_after else None


def read_load_deadlines(systems: Systems, layers: Sequence[Layer]) -> dict[str, datetime]:
    """By the name of each feed that has a frequency of its own and has loaded, when it is overdue for its next load."""
    if not (publishers := [layer.publisher for layer in layers if layer.frequency]):
        return {}
    records = with_pending(systems.settings, History.of(systems, publishers).records())
    return {
        layer.name: loaded_at + layer.frequency.stale_after
        for layer in layers
        if layer.frequency and (loaded_at := _last_load(layer, records))
    }


def _last_load(layer: Layer, records: Sequence[RunRecord]) -> datetime | None:
    return max((record.run_at for record in loads_and_runs(layer.name, records) if not record.failed), default=None)


def health_without_the_ledger(settings: Settings, layers: Sequence[Layer]) -> Health:
    """What can still be said when the warehouse is down: how the systems answered this machine's own runs."""
    return Health([], _sources_of(layers, local_sources_health(settings)), layers[0].name)


def _sources_of(layers: Sequence[Layer], sources: Sources) -> Sources:
    """The health of exactly the sources that the layers read, with a blank entry for one that no run has used."""
    connections = {connection for layer in layers for connection in layer.publisher.connections}
    names = [name for system in systems_of(layers) for name in sources_behind(system, connections)]
    return {name: sources.get(name, SourceHealth()) for name in names}
