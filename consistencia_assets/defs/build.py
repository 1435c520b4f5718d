"""Builds the Definitions, with whatever reaches the systems. Building them connects to nothing."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import dagster as dg

from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.defs.assets.comparison_assets import comparison_assets
from consistencia_assets.defs.assets.feed_assets import feed_assets
from consistencia_assets.defs.assets.gap_assets import gap_assets
from consistencia_assets.defs.assets.health import health_asset
from consistencia_assets.defs.assets.keys import HISTORY_KEY, PERSISTENT_KEY, comparison_key
from consistencia_assets.defs.assets.layer_assets import layer_assets
from consistencia_assets.defs.assets.partitions import run_dates
from consistencia_assets.defs.assets.side_assets import shared_comparison_specs
from consistencia_assets.defs.assets.steps import AssetOptions
from consistencia_assets.defs.assets.upstream import upstream_specs
from consistencia_assets.defs.automation.alert_sensor import alert_sensor
from consistencia_assets.defs.automation.feed_cycle import cycle_sensor, feed_jobs, proof_schedules
from consistencia_assets.defs.automation.repair_sensors import repair_sensors
from consistencia_assets.defs.jobs import ack_job, repair_jobs, upkeep
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.defs.resources.systems import build_resources
from consistencia_assets.defs.runs.ownership import GUEST_PREFIX, OWN_RUN
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.layer import Layer

RETRY_AFTER = timedelta(minutes=1)


@contextmanager
def _without_beta_warnings() -> Iterator[None]:
    """Dagster's version is pinned, and our tests cover the beta features that we use, so a user need not be warned."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        yield


class _InOneProcess(dg.Definitions):
    """Loaded by themselves, they run the lineage's steps in one process. Merged with others, they bring no executor."""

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
    partitions: dg.DailyPartitionsDefinition | None = None,
    unattended: bool = True,
    is_guest: bool = False,
    resources: Mapping[str, object] | None = None,
    only: Collection[str] | None = None,
) -> dg.Definitions:
    """`unattended` switches on schedules, sensors and the one retry of a transient fault.

    A guest's definitions join another project's: the names that it may have too get a prefix.
    A command names the `only` comparisons and feeds that it needs assets for.
    """
    settings, project, prefix = setup.settings, setup.project, GUEST_PREFIX * is_guest
    setup = replace(setup, prefix=prefix)
    retry = dg.RetryPolicy(max_retries=1, delay=RETRY_AFTER.total_seconds()) if unattended else None
    upstream = upstream_specs(settings, {name for layer in project.invoice_layers for name in layer.reads})
    options = AssetOptions(
        settings, project, prefix, partitions or run_dates(settings, project.timezone), retry, upstream
    )
    assets = {layer.name: layer_assets(layer, options) for layer in project.invoice_layers}
    comparisons = [layer for layer in project.comparisons if only is None or layer.name in only]
    feeds = tuple(feed for feed in project.feeds if only is None or feed.name in only)
    assets |= {layer.name: comparison_assets(layer, options) for layer in comparisons}
    assets |= {feed.name: feed_assets(feed, options) for feed in feeds}
    health = health_asset(options)

    # One process holds a run's locks, and spares each step Python's start-up.
    ours: dict[str, Any] = {"run_tags": OWN_RUN, "executor_def": dg.in_process_executor}
    jobs = {layer.name: _job(layer, assets[layer.name], prefix) for layer in project.layers if layer.name in assets}
    of_feeds = feed_jobs(replace(project, feeds=feeds), prefix)
    health_job = dg.define_asset_job(
        f"{prefix}check_health", [health], description="Refreshes the asset `health`, and its checks.", **ours
    )
    housekeeping = upkeep.housekeeping.to_job(f"{prefix}housekeeping", **ours)
    verify = repair_jobs.verify.to_job(f"{prefix}verify", **ours)
    ack = ack_job.ack.to_job(f"{prefix}ack", **ours)
    repairs = [
        graph.to_job(prefix + name, **ours)
        for name, graph in repair_jobs.REPAIRS.items()
        if any(name == "reprocess" or layer.name == "ingestion" for layer in project.repairable)
    ]

    status = dg.DefaultScheduleStatus.RUNNING if unattended else dg.DefaultScheduleStatus.STOPPED
    # A tick that finds nothing new reads only the instance and the home, so it can be frequent.
    sensing = {"default_status": dg.DefaultSensorStatus(status.value), "minimum_interval_seconds": 10}
    alone = [*project.invoice_layers, *comparisons]
    return (dg.Definitions if is_guest else _InOneProcess)(
        assets=[
            *upstream.values(),
            *chain(*assets.values()),
            *shared_comparison_specs(options),
            *gap_assets(options),
            health,
        ],
        jobs=[*jobs.values(), *of_feeds, *repairs, verify, ack, health_job, housekeeping],
        schedules=[
            *(_schedule(jobs[layer.name], layer, at, status) for layer in alone if (at := layer.schedule)),
            *(proof_schedules(of_feeds[1], feeds, status) if of_feeds else ()),
            *(
                dg.ScheduleDefinition(
                    job=job, cron_schedule=cron, execution_timezone=project.timezone, default_status=status
                )
                for job, cron in ((health_job, "45 * * * *"), (housekeeping, "0 2 * * *"))
            ),
        ],
        sensors=[
            alert_sensor(name=f"{prefix}alerts", **sensing),
            *(repair_sensors(repairs[0], verify, **sensing) if repairs else ()),
            *(cycle_sensor(job, name=f"{prefix}feed_cycle", **sensing) for job in of_feeds[:1]),
        ],
        resources=build_resources(setup, resources or {}),
    )


def _job(layer: Layer, assets: Sequence[dg.AssetsDefinition | dg.AssetSpec], prefix: str) -> Any:
    # By key, since another project may have a group of the same name.
    keys = [key for asset in assets if isinstance(asset, dg.AssetsDefinition) for key in asset.keys]
    keys = [comparison_key(layer)] if layer.writes_its_copy else keys  # Its proof loads too.
    gaps = [PERSISTENT_KEY, HISTORY_KEY] if isinstance(layer, InvoiceLayer) and layer.covers_all_keys else []
    how = "to look again" if layer.covers_all_keys or layer.schedule else "with `rfcs`"
    return dg.define_asset_job(
        prefix + layer.name,
        dg.AssetSelection.assets(*keys, *gaps),
        description=f"{layer.question} Launch it {how}.",
        run_tags={**OWN_RUN, "dagster/max_runtime": round(RUN_TIME_LIMIT.total_seconds())},
        executor_def=dg.in_process_executor,
    )


def _schedule(job: Any, layer: Layer, at: Schedule, status: dg.DefaultScheduleStatus) -> dg.ScheduleDefinition:
    is_partitioned = not isinstance(layer, DeclaredLayer) or layer.window_days is not None

    @dg.schedule(at.cron, name=f"{job.name}_schedule", job=job, execution_timezone=at.timezone, default_status=status)
    def on_schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Runs the partition of the tick's own date, if there are partitions."""
        day = context.scheduled_execution_time.astimezone(ZoneInfo(at.timezone)).date()
        return dg.RunRequest(partition_key=day.isoformat() if is_partitioned else None)

    return on_schedule
