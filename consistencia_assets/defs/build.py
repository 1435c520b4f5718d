"""Builds the Definitions, with whatever reaches the systems. Building them connects to nothing."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import dagster as dg

from consistencia_assets.compare.declared import DeclaredLayer
from consistencia_assets.compare.layer import Layer
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.times import MEXICO_CITY, local_date
from consistencia_assets.defs import ack_job, repair_jobs, upkeep
from consistencia_assets.defs.alert_sensor import alert_sensor
from consistencia_assets.defs.comparison_assets import comparison_assets, shared_comparison_specs
from consistencia_assets.defs.gap_assets import HISTORY_KEY, PERSISTENT_KEY, gap_assets
from consistencia_assets.defs.layer_assets import layer_assets
from consistencia_assets.defs.ownership import GUEST_PREFIX, OWN_RUN
from consistencia_assets.defs.repair_sensors import repair_sensors
from consistencia_assets.defs.resources import build_resources
from consistencia_assets.defs.session import Setup
from consistencia_assets.defs.steps import AssetOptions
from consistencia_assets.defs.upstream import upstream_specs
from consistencia_assets.invoices.layer import InvoiceLayer

FIRST_PARTITION = date(2026, 1, 1)
RETRY_AFTER = timedelta(minutes=1)

# Dagster's version is pinned, and the features that it calls beta are tested here.
warnings.filterwarnings("ignore", category=dg.BetaWarning)


def run_dates(settings: Settings, first: date = FIRST_PARTITION) -> dg.DailyPartitionsDefinition:
    """A partition for each run date, up to today by the product's clock."""
    today = local_date(settings.now())
    return dg.DailyPartitionsDefinition(
        start_date=min(first, today - timedelta(days=1)).isoformat(),
        timezone=MEXICO_CITY.key,
        end_offset=1 + (today - local_date(datetime.now(UTC))).days,
    )


def definitions_of(
    setup: Setup,
    *,
    partitions: dg.DailyPartitionsDefinition | None = None,
    unattended: bool = True,
    is_guest: bool = False,
    resources: Mapping[str, object] | None = None,
) -> dg.Definitions:
    """`unattended` switches on schedules, sensors and the one retry of a transient fault.

    A guest's definitions join another project's: they set no executor, and its shared names get a prefix.
    """
    settings, project, prefix = setup.settings, setup.project, GUEST_PREFIX * is_guest
    retry = dg.RetryPolicy(max_retries=1, delay=RETRY_AFTER.total_seconds()) if unattended else None
    upstream = upstream_specs(settings, {name for layer in project.invoice_layers for name in layer.reads})
    options = AssetOptions(settings, project, prefix, partitions or run_dates(settings), retry, upstream)
    assets = {layer.name: layer_assets(layer, options) for layer in project.invoice_layers}
    assets |= {layer.name: comparison_assets(layer, options) for layer in project.comparisons}
    health = upkeep.health_asset(options)

    # One process holds a run's locks, and spares each step Python's start-up.
    ours: dict[str, Any] = {"run_tags": OWN_RUN, "executor_def": dg.in_process_executor}
    jobs = {layer.name: _job(layer, assets[layer.name], prefix) for layer in project.layers}
    health_job = dg.define_asset_job(
        f"{prefix}check_health", [health], description="Refreshes the health asset.", **ours
    )
    housekeeping = upkeep.housekeeping.to_job(f"{prefix}housekeeping", **ours)
    verify = repair_jobs.verify.to_job(f"{prefix}verify", **ours)
    ack = ack_job.ack.to_job(f"{prefix}ack", **ours)
    repairs = [
        graph.to_job(prefix + name, **ours) for name, graph in repair_jobs.REPAIRS.items() if project.invoice_layers
    ]

    status = dg.DefaultScheduleStatus.RUNNING if unattended else dg.DefaultScheduleStatus.STOPPED
    # A tick that finds nothing new reads only the instance and the home, so it can be frequent.
    sensing = {"default_status": dg.DefaultSensorStatus(status.value), "minimum_interval_seconds": 10}
    upkeep_zone = next((layer.timezone for layer in project.comparisons), MEXICO_CITY.key)
    return dg.Definitions(
        assets=[
            *upstream.values(),
            *chain(*assets.values()),
            *shared_comparison_specs(options),
            *gap_assets(options),
            health,
        ],
        jobs=[*jobs.values(), *repairs, verify, ack, health_job, housekeeping],
        schedules=[
            *(_schedule(jobs[layer.name], layer, at, status) for layer in project.layers if (at := layer.schedule)),
            *(
                dg.ScheduleDefinition(
                    job=job, cron_schedule=cron, execution_timezone=upkeep_zone, default_status=status
                )
                for job, cron in ((health_job, "45 * * * *"), (housekeeping, "0 2 * * *"))
            ),
        ],
        sensors=[
            alert_sensor(name=f"{prefix}alerts", **sensing),
            *(repair_sensors(repairs[0], verify, **sensing) if repairs else ()),
        ],
        resources=build_resources(setup, resources or {}),
        executor=None if is_guest else dg.in_process_executor,
    )


def _job(layer: Layer, assets: Sequence[dg.AssetsDefinition | dg.AssetSpec], prefix: str) -> Any:
    # By key, since another project may have a group of the same name.
    keys = [key for asset in assets if isinstance(asset, dg.AssetsDefinition) for key in asset.keys]
    gaps = [PERSISTENT_KEY, HISTORY_KEY] if isinstance(layer, InvoiceLayer) and layer.schedule else []
    return dg.define_asset_job(
        prefix + layer.name,
        dg.AssetSelection.assets(*keys, *gaps),
        description=layer.question,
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
