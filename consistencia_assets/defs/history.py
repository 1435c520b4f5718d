"""What the Dagster instance remembers of runs. It can be read when the warehouse cannot."""

from datetime import UTC, datetime

import dagster as dg

from consistencia_assets.core.errors import System
from consistencia_assets.defs.display import report_key
from consistencia_assets.defs.failures import CLOCK_TAG, system_tag
from consistencia_assets.defs.readings import reading_in
from consistencia_assets.defs.steps import layer_key
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.monitoring.health import SOURCES, SourceHealth, is_stale


def latest_materialization(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_materializations(key, limit=1).records), None)


def watermarks(instance: dg.DagsterInstance) -> dict[str, datetime]:
    """For each layer, `run_at` of its latest complete current run."""
    records = {layer.name: latest_materialization(instance, layer_key(layer, "watermark")) for layer in LAYERS}
    return {name: reading.run_at for name, record in records.items() if (reading := reading_in(record))}


def stale_layers(instance: dg.DagsterInstance, now: datetime) -> set[str]:
    marks, stale = watermarks(instance), set()
    for layer in LAYERS:
        for first in instance.fetch_materializations(report_key(layer.report.summary), 1, ascending=True).records:
            reading = reading_in(first)
            if layer.timing.daily_at and reading and is_stale(reading.run_at, marks.get(layer.name), now):
                stale.add(layer.name)
    return stale


def last_answered(instance: dg.DagsterInstance, system: System) -> dg.RunRecord | None:
    return next(iter(instance.get_run_records(dg.RunsFilter(tags={system_tag(system): "ok"}), limit=1)), None)


def sources_health(instance: dg.DagsterInstance) -> dict[System, SourceHealth]:
    health = {}
    for system in SOURCES:
        success = last_answered(instance, system)
        failures = instance.get_run_records(dg.RunsFilter(tags={system_tag(system): "failed"}), limit=1000)
        health[system] = SourceHealth(
            datetime.fromisoformat(success.dagster_run.tags[CLOCK_TAG]).astimezone(UTC) if success else None,
            sum(success is None or failure.storage_id > success.storage_id for failure in failures),
        )
    return health
