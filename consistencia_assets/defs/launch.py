"""Runs a layer's job in this process, on the instance that the UI shows."""

from datetime import date

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.reading import open_reading
from consistencia_assets.core.settings import Settings
from consistencia_assets.defs import resources
from consistencia_assets.defs.build import FIRST_PARTITION, build_definitions, run_dates
from consistencia_assets.defs.failures import cause_of_failure
from consistencia_assets.defs.layer_assets import first_step
from consistencia_assets.defs.readings import ReadingConfig
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.life_cycle import Outcome

_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}


def run_layer(
    instance: dg.DagsterInstance,
    settings: Settings,
    layer: Layer,
    config: ReadingConfig,
    day: date | None = None,
    connect: resources.Connect = resources.connect,
) -> Outcome:
    day = day or layer.timing.current_partition(settings.now())
    # A request that makes no sense is refused here, and so is no failed run to alert about.
    open_reading("", layer.timing, config.request((day, day)), settings)
    outcomes: list[Outcome] = []
    definitions = build_definitions(
        settings,
        connect,
        partitions=run_dates(settings, min(day, FIRST_PARTITION)),
        listener=resources.Listener(outcomes.append),
        unattended=False,
    )
    execute(definitions, instance, layer.name, {first_step(layer): config}, day.isoformat())
    return outcomes[0]


def execute(
    definitions: dg.Definitions,
    instance: dg.DagsterInstance,
    job: str,
    configs: dict[str, dg.Config],
    partition: str | None = None,
) -> dg.ExecuteInProcessResult:
    result = definitions.resolve_job_def(job).execute_in_process(
        dg.RunConfig(ops=configs, loggers=_QUIET), instance, partition, raise_on_error=False
    )
    if not result.success:
        raise ConsistenciaError(cause_of_failure(result.all_events))
    return result
