"""Builds a project's Dagster Definitions. Building them connects to no system."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import dagster as dg

from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.defs.assets.feed_assets import feed_assets
from consistencia_assets.defs.assets.gap_assets import gap_assets, is_followed_by_the_gap_step
from consistencia_assets.defs.assets.health import health_asset
from consistencia_assets.defs.assets.keys import HISTORY_KEY, PERSISTENT_KEY, keys_of_a_run
from consistencia_assets.defs.assets.layer_assets import layer_assets
from consistencia_assets.defs.assets.partitions import partitions_by_layer
from consistencia_assets.defs.assets.side_assets import shared_table_specs, side_specs
from consistencia_assets.defs.assets.steps import AssetOptions
from consistencia_assets.defs.assets.upstream import upstream_specs
from consistencia_assets.defs.automation.alert_sensor import alert_sensor
from consistencia_assets.defs.automation.feed_cycle import cycle_sensor, feed_jobs, proof_schedules
from consistencia_assets.defs.automation.repair_sensors import repair_sensors
from consistencia_assets.defs.automation.schedules import layer_schedule, upkeep_schedules
from consistencia_assets.defs.jobs import ack_job, repair_jobs, upkeep
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.defs.resources.systems import build_resources
from consistencia_assets.defs.runs.ownership import GUEST_PREFIX, OWN_RUN
from consistencia_assets.tracking.layers.layer import Layer

# How long Dagster waits before it retries a step that had a transient failure.
RETRY_AFTER = timedelta(minutes=1)
# The options of each of our jobs. A single process holds a run's locks, and spares each step Python's start-up.
_OWN_JOB: dict[str, Any] = {"run_tags": OWN_RUN, "executor_def": dg.in_process_executor}


@contextmanager
def _without_beta_warnings() -> Iterator[None]:
    """Dagster's version is pinned, and our tests cover the beta features that we use, so a user need not be warned."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        yield


class _InOneProcess(dg.Definitions):
    """Definitions that run steps launched from the lineage in one process, but only when they are loaded by themselves.

    The executor is added when the repository is built. So merging these with a host's definitions brings no executor,
    which would clash with the host's own or replace its default.
    """

    def get_repository_def(self) -> dg.RepositoryDefinition:
        return self._repository

    @cached_property
    @_without_beta_warnings()
    def _repository(self) -> dg.RepositoryDefinition:
        return dg.Definitions.merge(self, dg.Definitions(executor=dg.in_process_executor)).get_repository_def()


@_without_beta_warnings()
def definitions_of(
    setup: Setup,
    *,
    first_days: Mapping[str, date] | None = None,
    unattended: bool = True,
    is_guest: bool = False,
    resources: Mapping[str, object] | None = None,
    only: Collection[str] | None = None,
) -> dg.Definitions:
    """Every asset, job, schedule, sensor and resource of the project.

    - `first_days` has the date of a layer's first partition, by the layer's name, in place of the default.
    - `unattended` switches on the schedules, the sensors, and the one retry of a step after a transient failure.
    - `is_guest` means that the definitions join another project's. The names that it may also use then get a prefix.
    - `resources` has the host's own resources, by the name of the system.
    - `only` names the comparisons and feeds to build assets for, which spares a command the time to build the others.
      None means all of them.
    """
    settings, project, prefix = setup.settings, setup.project, GUEST_PREFIX if is_guest else ""
    shared_partitions, partitions = partitions_by_layer(settings, project, first_days or {})
    options = AssetOptions(
        settings,
        project,
        prefix,
        shared_partitions,
        partitions,
        retry_policy=dg.RetryPolicy(max_retries=1, delay=RETRY_AFTER.total_seconds()) if unattended else None,
        upstream=upstream_specs(settings, {name for layer in project.layers for name in layer.reads}),
    )
    # A layer with snapshots is always built, because the views and ledgers in `gap_assets` depend on its assets.
    layers = [layer for layer in project.layers if only is None or layer.name in only or layer.snapshots]
    # Feeds are loaded in cycles and share their schedules. Every other layer has a schedule of its own.
    feeds = project.feeds_among(layers)
    independent = [layer for layer in layers if not layer.writes_its_copy]
    health = health_asset(options)

    layer_jobs = {layer.name: _layer_job(layer, prefix) for layer in layers}
    health_job = dg.define_asset_job(
        f"{prefix}check_health", [health], description="Refreshes the asset `health`, and its checks.", **_OWN_JOB
    )
    housekeeping = upkeep.housekeeping.to_job(f"{prefix}housekeeping", **_OWN_JOB)
    verify = repair_jobs.verify.to_job(f"{prefix}verify", **_OWN_JOB)
    ack = ack_job.ack.to_job(f"{prefix}ack", ack_job.description(project), **_OWN_JOB)
    repairs = {
        name: graph.to_job(prefix + name, **_OWN_JOB) for name, graph in repair_jobs.repair_graphs(project).items()
    }
    jobs = [*layer_jobs.values(), *repairs.values(), verify, ack, health_job, housekeeping]

    status = dg.DefaultScheduleStatus.RUNNING if unattended else dg.DefaultScheduleStatus.STOPPED
    schedules = [
        layer_schedule(layer_jobs[layer.name], layer, layer.schedule, partitions.get(layer.name), settings, status)
        for layer in independent
        if layer.schedule
    ]
    schedules += upkeep_schedules(health_job, housekeeping, project.timezone, status)

    # A sensor's tick that finds nothing new reads only the instance and the state directory, so it can be frequent.
    sensor_options = {"default_status": dg.DefaultSensorStatus(status.value), "minimum_interval_seconds": 10}
    sensors = [alert_sensor(name=f"{prefix}alerts", **sensor_options)]
    if repairs:
        sensors += repair_sensors(repairs["reprocess"], verify, **sensor_options)
    if feeds:
        load_job, proof_job = feed_jobs(replace(project, feeds=tuple(feeds)), prefix)
        jobs += [load_job, proof_job]
        schedules += proof_schedules(proof_job, feeds, status)
        sensors.append(cycle_sensor(load_job, project.every, name=f"{prefix}feed_cycle", **sensor_options))

    return (dg.Definitions if is_guest else _InOneProcess)(
        assets=[
            *options.upstream.values(),
            *(asset for layer in independent for asset in layer_assets(layer, options)),
            *(asset for feed in feeds for asset in feed_assets(feed, options)),
            *side_specs(options),
            *shared_table_specs(options),
            *gap_assets(options),
            health,
        ],
        jobs=jobs,
        schedules=schedules,
        sensors=sensors,
        resources=build_resources(replace(setup, prefix=prefix), resources or {}),
    )


def _layer_job(layer: Layer, prefix: str) -> Any:
    """The job that runs the layer. For a feed that is its proof, which loads too."""
    # The assets are selected by key, since another project may have a group of the same name.
    keys = keys_of_a_run(layer)
    # A daily invoice layer's job ends with the step that refreshes the views of persistent and of past gaps.
    if is_followed_by_the_gap_step(layer):
        keys += [PERSISTENT_KEY, HISTORY_KEY]
    # A layer that checks only named groups, and has no schedule that chooses them, must be given some.
    how = "to look again" if layer.covers_all_keys or layer.schedule else "with `rfcs`"
    return dg.define_asset_job(
        prefix + layer.name,
        dg.AssetSelection.assets(*keys),
        description=f"{layer.question} Launch it {how}.",
        run_tags={**OWN_RUN, "dagster/max_runtime": round(RUN_TIME_LIMIT.total_seconds())},
        executor_def=dg.in_process_executor,
    )
