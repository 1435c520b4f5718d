"""The schedules of the layers, of `health` and of housekeeping. The feeds' proofs have theirs in feed_cycle.py."""

from typing import Any

import dagster as dg

from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.tracking.layers.layer import Layer


def layer_schedule(
    job: Any,
    layer: Layer,
    at: Schedule,
    partitions: dg.DailyPartitionsDefinition | None,
    settings: Settings,
    status: dg.DefaultScheduleStatus,
) -> dg.ScheduleDefinition:
    """The schedule that launches the layer's `job` at those times. `partitions` are the layer's, if it has any."""

    @dg.schedule(
        at.cron,
        name=f"{job.name}_schedule",
        description=f"Runs {layer.name}, which asks: {layer.question}",
        job=job,
        execution_timezone=at.timezone,
        default_status=status,
    )
    def on_schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if not partitions:
            return dg.RunRequest()
        # The last partition at the time of a tick is that of the tick's own date. The UI also previews past ticks.
        if not (days := partitions.get_partition_keys(context.scheduled_execution_time)):
            return dg.SkipReason("This tick is from before the first partition.")
        # Ticks follow the machine's clock. If ours is stopped, as in the demo, no later partition ever falls due.
        if settings.consistencia_now:
            return dg.RunRequest(partition_key=min(days[-1], layer.current_partition(settings).isoformat()))
        return dg.RunRequest(partition_key=days[-1])

    return on_schedule


def upkeep_schedules(
    health_job: Any, housekeeping: Any, timezone: str, status: dg.DefaultScheduleStatus
) -> list[dg.ScheduleDefinition]:
    """The schedules of the two jobs that every project has."""
    return [
        dg.ScheduleDefinition(
            job=job, cron_schedule=cron, description=description, execution_timezone=timezone, default_status=status
        )
        for job, cron, description in (
            (health_job, "45 * * * *", "Refreshes `health` each hour, so that it shows a layer that stopped running."),
            (housekeeping, "0 2 * * *", "Deletes expired work tables and our old Dagster runs each night."),
        )
    ]
