"""Builds the Definitions, with whatever reaches the systems. Building them connects to nothing."""

import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition

from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.times import MEXICO_CITY, local_date
from consistencia_assets.defs import repair_jobs, resources, upkeep
from consistencia_assets.defs.alert_sensor import alert_sensor
from consistencia_assets.defs.gap_assets import HISTORY_KEY, PERSISTENT_KEY, gap_assets
from consistencia_assets.defs.layer_assets import layer_assets
from consistencia_assets.defs.ownership import OWN_RUN
from consistencia_assets.defs.repair_sensors import repair_sensors
from consistencia_assets.defs.steps import Shared
from consistencia_assets.defs.upstream import upstream_specs
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer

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


def build_definitions(
    settings: Settings,
    connect: resources.Connect = resources.connect,
    *,
    partitions: dg.DailyPartitionsDefinition | None = None,
    listener: resources.Listener | None = None,
    unattended: bool = True,
) -> dg.Definitions:
    """`unattended` switches on schedules, sensors and the one retry of a passing fault."""
    retry = dg.RetryPolicy(max_retries=1, delay=RETRY_AFTER.total_seconds()) if unattended else None
    shared = Shared(settings, partitions or run_dates(settings), retry, upstream_specs(settings))
    assets = {layer.name: layer_assets(layer, shared) for layer in LAYERS}
    jobs = {layer.name: _job(layer, assets[layer.name]) for layer in LAYERS}
    status = dg.DefaultScheduleStatus.RUNNING if unattended else dg.DefaultScheduleStatus.STOPPED
    # A tick that finds nothing new reads only the instance and the home, so it can be frequent.
    sensing = {"default_status": dg.DefaultSensorStatus(status.value), "minimum_interval_seconds": 10}
    return dg.Definitions(
        assets=[
            *shared.upstream.values(),
            *chain(*assets.values()),
            *gap_assets(LAYERS, shared),
            upkeep.health,
        ],
        jobs=[
            *jobs.values(),
            *(repair_jobs.reprocess, repair_jobs.reindex, repair_jobs.verify),
            *(upkeep.health_job, upkeep.housekeeping),
        ],
        schedules=[
            *(_daily(jobs[layer.name], at, status) for layer in LAYERS if (at := layer.timing.daily_at)),
            *(
                dg.ScheduleDefinition(
                    job=job, cron_schedule=cron, execution_timezone=MEXICO_CITY.key, default_status=status
                )
                for job, cron in ((upkeep.health_job, "45 * * * *"), (upkeep.housekeeping, "0 2 * * *"))
            ),
        ],
        sensors=[alert_sensor(**sensing), *repair_sensors(**sensing)],
        resources=resources.build_resources(settings, connect, listener or resources.Listener()),
        # One process holds the run's locks, and spares each step Python's start-up.
        executor=dg.in_process_executor,
    )


def _job(layer: Layer, assets: Sequence[dg.AssetsDefinition | dg.AssetSpec]) -> UnresolvedAssetJobDefinition:
    # By key, since another project may have a group of the same name.
    keys = [key for asset in assets if isinstance(asset, dg.AssetsDefinition) for key in asset.keys]
    gaps = [PERSISTENT_KEY, HISTORY_KEY] if layer.timing.daily_at else []
    return dg.define_asset_job(
        layer.name,
        dg.AssetSelection.assets(*keys, *gaps),
        description=layer.question,
        run_tags={**OWN_RUN, "dagster/max_runtime": round(RUN_TIME_LIMIT.total_seconds())},
    )


def _daily(job: UnresolvedAssetJobDefinition, at: time, status: dg.DefaultScheduleStatus) -> dg.ScheduleDefinition:
    @dg.schedule(
        f"{at.minute} {at.hour} * * *",
        name=f"{job.name}_schedule",
        job=job,
        execution_timezone=MEXICO_CITY.key,
        default_status=status,
    )
    def daily(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Runs the partition of the tick's own date."""
        return dg.RunRequest(partition_key=local_date(context.scheduled_execution_time).isoformat())

    return daily
