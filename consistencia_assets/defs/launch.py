"""Runs a job in this process, on the instance that the UI shows."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.reading import open_reading
from consistencia_assets.core.settings import Settings
from consistencia_assets.defs import resources
from consistencia_assets.defs.build import FIRST_PARTITION, build_definitions, run_dates
from consistencia_assets.defs.failures import cause_of_failure
from consistencia_assets.defs.instance import LOCATION
from consistencia_assets.defs.readings import ReadingConfig
from consistencia_assets.defs.snapshot_assets import first_asset
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.life_cycle import Outcome

_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}


@dataclass(frozen=True)
class Launcher:
    instance: dg.DagsterInstance
    settings: Settings
    connect: resources.Connect = resources.connect

    def run_layer(self, layer: Layer, config: ReadingConfig, day: date | None = None) -> Outcome:
        day = day or layer.timing.current_partition(self.settings.now())
        # A request that makes no sense is refused here, and so is no failed run to alert about.
        reading = open_reading("", layer.timing, config.request((day, day)), self.settings)
        outcomes: list[Outcome] = []
        first = first_asset(layer)
        # With no other step planned, a spot check that fails shows as no failed check or partition.
        only = None if reading.fills_partitions else first
        if only and day == layer.timing.current_partition(self.settings.now()):
            day = None
        self._execute(layer.name, {first.to_python_identifier(): config}, outcomes.append, day, only)
        return outcomes[0]

    def run_repair(self, job: dg.JobDefinition, config: dg.Config, tell: Callable[[Any], None]) -> None:
        """`tell` gets the outcome, even if the job then fails."""
        [step] = job.graph.node_names()
        self._execute(job.name, {step: config}, tell)

    def run_job(self, name: str) -> None:
        self._execute(name, {}, lambda outcome: None)

    def _execute(
        self,
        job: str,
        configs: dict[str, dg.Config],
        tell: Callable[[Any], None],
        day: date | None = None,
        only: dg.AssetKey | None = None,
    ) -> None:
        definitions = build_definitions(
            self.settings,
            self.connect,
            partitions=run_dates(self.settings, min(day or FIRST_PARTITION, FIRST_PARTITION)),
            listener=resources.Listener(tell),
            unattended=False,
        )
        result = definitions.resolve_job_def(job).execute_in_process(
            dg.RunConfig(ops=configs, loggers=_QUIET),
            self.instance,
            partition_key=day.isoformat() if day else None,
            raise_on_error=False,
            asset_selection=[only] if only else None,
            tags={".dagster/repository": f"__repository__@{LOCATION}"},
        )
        if not result.success:
            raise ConsistenciaError(self.settings.redact(cause_of_failure(result.all_events)))
