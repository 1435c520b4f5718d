"""How far each layer is certified, and whether each source answers, by the ledger of runs."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.gaps.states import open_gaps_by_rfc
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.runs.history import History
from consistencia_assets.runs.pending import with_pending
from consistencia_assets.runs.record import RunRecord
from consistencia_assets.runs.sources import Sources, sources_health
from consistencia_assets.store.published import published_run
from consistencia_assets.store.work import sql_text


@dataclass(frozen=True)
class LayerHealth:
    layer: Layer
    open_gaps: int
    persistent_gaps: int
    # Its latest current run, failed or not. None if backfills or spot checks opened its gaps.
    last_run: RunRecord | None
    # Of the latest current run that did not fail.
    summary: Row
    complete: bool = False
    last_complete_at: datetime | None = None
    certified_until: datetime | None = None
    stale_at: datetime | None = None
    stale: bool = False

    @property
    def doubt(self) -> str | None:
        name = self.layer.name
        if not (self.layer.timing.daily_at and self.last_run):
            return None
        if not self.summary and self.last_run.failed:
            return f"Every run of {name} has failed. The last: {self.last_run.error}"
        if self.stale:
            return f"{name} is stale."
        return None if self.complete else f"The last run of {name} could not compare every RFC."

    def row(self) -> Row:
        return {
            "layer": self.layer.name,
            "last_run": self.last_run and self.last_run.run_at,
            "last_result": self.last_run and self.last_run.resultado,
            "last_complete_run": self.last_complete_at,
            "certified_until": self.certified_until,
            "open_gaps": self.open_gaps,
            "persistent_gaps": self.persistent_gaps,
            "stale": self.stale,
        }


@dataclass(frozen=True)
class Health:
    # Those that have had a current run, or have a gap open.
    layers: list[LayerHealth]
    sources: Sources

    @property
    def doubt(self) -> str | None:
        if not any(one.last_run and one.layer.timing.daily_at for one in self.layers):
            return "No current run has been published, so nothing is known. Start with `consistencia run ingestion`."
        reasons = [one.doubt for one in self.layers if one.doubt]
        silent = [name for name, source in self.sources.items() if source.degraded and not source.last_success_at]
        return " ".join([*reasons, *(f"Every run that needed {name} has failed." for name in silent)]) or None


def history_of(systems: Systems, layers: tuple[Layer, ...] = LAYERS) -> History:
    history = History.of(systems, [layer.publisher for layer in layers])
    return replace(history, work=history.work.given(stale_seconds=STALE_AFTER // timedelta(seconds=1)))


def read_health(systems: Systems) -> Health:
    history = history_of(systems)
    records = [record for record in with_pending(systems.settings, history.records()) if record.actual]
    states = {row["layer"]: row for row in history.rows("layer_states", sql_text("monitoring/layer_states.sql"))}
    gaps = open_gaps_by_rfc(systems)
    layers = []
    for layer in LAYERS:
        runs = [record for record in records if record.layer == layer.name]
        own = [row for row in gaps if row["layer"] == layer.name]
        if not (runs or own):
            continue
        open_gaps, persistent = (sum(row[name] for row in own) for name in ("abiertos", "persistentes"))
        health = LayerHealth(layer, open_gaps, persistent, last_run=runs[-1] if runs else None, summary={})
        if state := states.get(layer.name):
            health = replace(
                health,
                summary=published_run(systems, layer.report, state["report_run_id"]) or {},
                complete=state["completo"],
                last_complete_at=state["ultimo_completo"],
                certified_until=state["watermark"],
                **({"stale_at": state["stale_at"], "stale": state["stale"]} if layer.timing.daily_at else {}),
            )
        layers.append(health)
    return Health(layers, sources_health(records))
