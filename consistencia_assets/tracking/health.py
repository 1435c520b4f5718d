"""How far each layer is certified, and whether each source answers, by the ledger of runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import takewhile

from consistencia_assets.core.settings import Settings
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, gaps_of, systems_of
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.tracking.runs.frequency import loads_and_runs
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.pending import with_pending
from consistencia_assets.tracking.runs.record import RunRecord, total
from consistencia_assets.tracking.runs.sources import (
    DEGRADED_AT,
    SourceHealth,
    Sources,
    as_seen_from_home,
    sources_health,
)
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.published import as_declared, is_adopted, stored_columns


@dataclass(frozen=True)
class LayerHealth:
    layer: Layer
    open_gaps: int
    persistent_gaps: int
    acknowledged_gaps: int
    # Its latest current run, failed or not. None if backfills or spot checks opened its gaps.
    last_run: RunRecord | None
    # Of the latest current run that did not fail.
    summary: Row
    # The number of open gaps that belong to a mass loss.
    mass_loss: int = 0
    complete: bool = False
    last_complete_at: datetime | None = None
    certified_until: datetime | None = None
    stale_at: datetime | None = None
    stale: bool = False
    # Its current runs and, of a feed, its loads that have failed since one last worked.
    failures: Sequence[RunRecord] = ()
    # Of a feed with a frequency: the age of its last load, if a later one is overdue.
    unloaded_for: timedelta | None = None

    @property
    def degraded(self) -> bool:
        return len(self.failures) >= DEGRADED_AT

    @property
    def has_findings(self) -> bool:
        """A row without a key is a finding, though it cannot be a gap."""
        return bool(self.open_gaps > self.acknowledged_gaps or self.summary.get("no_key"))

    @property
    def doubt(self) -> str | None:
        name = self.layer.name
        if self.degraded and self.layer.writes_its_copy:
            return f"{name} is degraded: it has failed {len(self.failures)} times running. {self.failures[-1].error}"
        stale = f"{name} is stale. " if self.stale else ""
        if self.last_run and self.last_run.failed and not self.summary:
            return f"Every run of {name} has failed. The last: {self.last_run.error}"
        # A load that worked does not make up for a proof that failed.
        if failure := next((one for one in (*self.failures[-1:], self.last_run) if one and one.failed), None):
            what = "load" if failure.is_a_load else "proof" if self.layer.writes_its_copy else "run"
            return f"{stale}The last {what} of {name} failed: {failure.error}"
        if self.unloaded_for:
            hours = self.unloaded_for // timedelta(hours=1)
            return f"{name} is stale: no load of it has been recorded for {hours} hours. See that the cycle runs."
        if stale or self.complete or not (self.layer.covers_all_keys and self.last_run):
            return stale.strip() or None
        return f"The last run of {name} could not compare every {self.layer.groups_are or 'key'}."

    def row(self) -> Row:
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
    # Those that have had a current run, or have a gap open.
    layers: list[LayerHealth]
    sources: Sources
    # To start with, where nothing has run.
    first_layer: str

    @property
    def doubt(self) -> str | None:
        reasons = [one.doubt for one in self.layers if one.doubt]
        if not any(one.last_run and one.layer.covers_all_keys for one in self.layers):
            start = f"Start with `consistencia run {self.first_layer}`."
            return " ".join([*reasons, f"No current run has been published, so nothing is known. {start}"])
        silent = [name for name, source in self.sources.items() if source.degraded and not source.last_success_at]
        return " ".join([*reasons, *(f"Every run that needed {name} has failed." for name in silent)]) or None


def layer_states(history: History, layers: Sequence[Layer]) -> Sql | None:
    """None before the first run. A layer that has no schedule never goes stale."""
    limits = [
        f"WHEN '{one.name}' THEN {one.schedule.stale_after // timedelta(seconds=1)}" for one in layers if one.schedule
    ]
    stale_seconds = Sql(f"CASE layer {' '.join(limits)} END" if limits else "CAST(NULL AS INT64)")
    return history.runs and Sql("{tracking/layer_states.sql}", {"runs": history.runs, "stale_seconds": stale_seconds})


def read_states(history: History, layers: Sequence[Layer]) -> dict[str, Row]:
    if not (query := layer_states(history, layers)):
        return {}
    rows = WorkArea(history.systems).naming(states=query).select("layer_states", "SELECT * FROM {states}")
    return {row["layer"]: row for row in rows}


def read_health(systems: Systems, all_layers: Sequence[Layer]) -> Health:
    history = History.of(systems, [layer.publisher for layer in all_layers])
    names = {layer.name for layer in all_layers}
    records = [one for one in with_pending(systems.settings, history.records()) if one.layer in names]
    states = read_states(history, all_layers)
    summaries = _summaries(systems, all_layers, states)
    gaps = gaps_of(systems, all_layers).counts(closed_too=False)
    layers = []
    for layer in all_layers:
        runs = [one for one in records if one.layer == layer.name and one.actual]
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
                summary=summaries.get((layer.name, state["report_run_id"]), {}),
                complete=state["completo"],
                last_complete_at=state["ultimo_completo"],
                certified_until=state["watermark"],
                stale_at=state["stale_at"],
                stale=state["stale"],
            )
        layers.append(health)
    return Health(layers, _of(all_layers, sources_health(records)), all_layers[0].name)


def failures_in_a_row(layer: Layer, records: Sequence[RunRecord]) -> list[RunRecord]:
    """The layer's current runs and loads that have failed since one last worked. Both lists are oldest first."""
    return list(takewhile(lambda one: one.failed, reversed(loads_and_runs(layer.name, records))))[::-1]


def _overdue_load(layer: Layer, records: Sequence[RunRecord], now: datetime) -> timedelta | None:
    ages = [now - one.run_at for one in loads_and_runs(layer.name, records) if not one.failed]
    return min(ages) if layer.frequency and ages and min(ages) > layer.frequency.stale_after else None


def _summaries(systems: Systems, layers: Sequence[Layer], states: Mapping[str, Row]) -> dict[tuple[str, str], Row]:
    """The row that stands for each layer, by its name and the run's id. Layers that share a table share a query."""
    sharing, found = defaultdict(list), {}
    for layer in layers:
        sharing[layer.report.summary].append(layer)
    for schema, some in sharing.items():
        run_ids = [run_id for one in some if (run_id := states.get(one.name, {}).get("report_run_id"))]
        if not (run_ids and is_adopted(systems, schema)):
            continue
        whose = " ".join(f"WHEN {one.report.own_rows('summary')} THEN '{one.name}'" for one in some)
        columns = as_declared(schema, lacking=set(schema.names) - stored_columns(systems, schema))
        text = f"SELECT CASE {whose} END AS layer, {columns} FROM {{summary}} WHERE run_id IN UNNEST(@run_ids)"
        work = WorkArea(systems).naming(summary=in_report(systems.settings, schema)).given(run_ids=run_ids)
        for row in sorted(work.select("summaries", text), key=lambda run: (run["secuencia"], run["run_at"])):
            found[row.pop("layer"), row["run_id"]] = row
    return found


def health_without_the_ledger(settings: Settings, layers: Sequence[Layer]) -> Health:
    return Health([], _of(layers, as_seen_from_home(settings)), layers[0].name)


def _of(layers: Sequence[Layer], sources: Sources) -> Sources:
    return {system: sources.get(system, SourceHealth()) for system in systems_of(layers)}
