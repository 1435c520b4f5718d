"""How far each layer is certified, and whether each source answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import System
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.gaps.states import open_gaps_by_rfc
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.store.published import published_runs

SOURCES: tuple[System, ...] = ("warehouse", "elk", "syntage")
DEGRADED_AT = 3


@dataclass(frozen=True)
class SourceHealth:
    last_success_at: datetime | None
    consecutive_failures: int

    @property
    def degraded(self) -> bool:
        return self.consecutive_failures >= DEGRADED_AT

    def row(self) -> Row:
        return {**vars(self), "degraded": self.degraded}


@dataclass(frozen=True)
class LayerHealth:
    layer: Layer
    # Of the latest current run. Empty if there have only been backfills.
    summary: Row
    last_complete_at: datetime | None
    certified_until: datetime | None
    stale: bool
    open_gaps: int
    persistent_gaps: int

    @property
    def in_doubt(self) -> bool:
        return bool(self.layer.timing.daily_at) and (self.stale or self.summary.get("completo") is False)

    def row(self) -> Row:
        return {
            "layer": self.layer.name,
            "last_run": self.summary.get("run_at"),
            "last_complete_run": self.last_complete_at,
            "certified_until": self.certified_until,
            "open_gaps": self.open_gaps,
            "persistent_gaps": self.persistent_gaps,
            "stale": self.stale,
        }


def is_stale(first_run_at: datetime, last_complete_at: datetime | None, now: datetime) -> bool:
    return now - (last_complete_at or first_run_at) >= STALE_AFTER


def layers_health(systems: Systems, watermarks: Mapping[str, datetime]) -> list[LayerHealth]:
    """Of each layer that has published. `watermarks` also know of complete runs that added no row."""
    gaps = open_gaps_by_rfc(systems)
    health = []
    for layer in LAYERS:
        if not (runs := published_runs(systems, layer.report)):
            continue
        current = [run for run in runs if run["mode"] == layer.timing.mode]
        complete = [run for run in current if run["completo"]]
        last_complete_at = None
        if complete:
            last_complete_at = max(complete[0]["run_at"], watermarks.get(layer.name, complete[0]["run_at"]))
        own = [row for row in gaps if row["layer"] == layer.name]
        health.append(
            LayerHealth(
                layer,
                summary=current[0] if current else {},
                last_complete_at=last_complete_at,
                certified_until=complete[0]["window_end"] if complete else None,
                stale=bool(layer.timing.daily_at)
                and is_stale(runs[-1]["run_at"], last_complete_at, systems.settings.now()),
                open_gaps=sum(row["abiertos"] for row in own),
                persistent_gaps=sum(row["persistentes"] for row in own),
            )
        )
    return health
