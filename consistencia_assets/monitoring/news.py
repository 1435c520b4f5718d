"""What alerts read of the ledgers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.compare.layer import Layer, gaps_of
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.monitoring.health import LayerHealth, read_health
from consistencia_assets.runs.history import recorded
from consistencia_assets.runs.record import RunRecord


@dataclass(frozen=True)
class Ledgers:
    records: list[RunRecord]
    layers: list[LayerHealth]
    gaps_by_layer: list[Row]
    gaps_by_group: list[Row]

    @classmethod
    def read(cls, systems: Systems, layers: Sequence[Layer], since: datetime) -> "Ledgers":
        names, gaps = [layer.name for layer in layers], gaps_of(systems, layers)
        records = recorded(systems, "recorded_at >= @since AND layer IN UNNEST(@layers)", since=since, layers=names)
        return cls(records, read_health(systems, layers).layers, gaps.counts_by_layer(), gaps.open_by_group())

    def working_layers(self, run_id: str) -> list[str]:
        """Those whose latest current run is this one, and is complete."""
        runs = [one.last_run for one in self.layers if one.last_run]
        return [run.layer for run in runs if run.run_id == run_id and run.completo]
