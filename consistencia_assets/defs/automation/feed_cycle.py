"""The jobs that load and prove the feeds, the sensor that starts each cycle of loads, and the proofs' schedules.

Feeds always run one at a time, in the order in which they are declared.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.core.text import describe_duration
from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.defs.assets.side_assets import table_key
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import CYCLE_TAG, OWN_RUN
from consistencia_assets.feeds.due import due_feeds
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.project.project import Project

CYCLE_LOCK = "feeds"
LOAD_JOB, PROOF_JOB = "load_feeds", "prove_feeds"


def is_a_cycle(run: dg.DagsterRun) -> bool:
    return run.tags.get(CYCLE_TAG) == "true"


def is_cycling(settings: Settings) -> bool:
    """Whether some process holds the lock of a cycle of loads just now."""
    try:
        with file_lock(settings.consistencia_home, CYCLE_LOCK, wait=timedelta(0)):
            return False
    except Refused:
        return True


def feed_jobs(project: Project, prefix: str) -> list[Any]:
    """The job that loads every feed and the job that proves every feed, in that order. Empty if there is no feed."""
    if not project.feeds:
        return []
    about_loads = "One cycle: loads what is new in each feed, in order. It proves nothing."
    about_proofs = "Loads, proves and mends each feed, in order."
    return [
        _job(prefix + LOAD_JOB, list(map(table_key, project.feeds)), about_loads, project, **{CYCLE_TAG: "true"}),
        _job(prefix + PROOF_JOB, list(map(result_key, project.feeds)), about_proofs, project),
    ]


def proof_schedules(
    job: Any, feeds: Sequence[Feed], status: dg.DefaultScheduleStatus
) -> Iterator[dg.ScheduleDefinition]:
    """A schedule of the proof `job` for each distinct time in the feeds' schedules.

    Feeds that share a time share one run, so that forty proofs do not read their sources at once.
    """
    feeds_by_time = defaultdict(list)
    for feed in feeds:
        if feed.schedule:
            feeds_by_time[feed.schedule].append(feed)
    for at, its_feeds in feeds_by_time.items():
        request = dg.RunRequest(asset_selection=list(map(result_key, its_feeds)))
        yield dg.ScheduleDefinition(
            name=f"{job.name}_{its_feeds[0].name}_schedule" if len(feeds_by_time) > 1 else f"{job.name}_schedule",
            description=f"Compares every row, and mends what differs, in {', '.join(feed.name for feed in its_feeds)}.",
            job=job,
            execution_fn=lambda context, request=request: request,
            cron_schedule=at.cron,
            execution_timezone=at.timezone,
            default_status=status,
        )


def cycle_sensor(job: Any, every: timedelta, **options: Any) -> dg.SensorDefinition:
    """The sensor that launches the load `job`, `every` after its last run. `options` go to Dagster's decorator."""
    when = f"{describe_duration(every)} after" if every else "as soon as"
    description = (
        f"Loads the feeds that are due, {when} the last cycle of loads has ended. That is"
        " `every` in consistencia.yaml. The sensor's own frequency is only how often it looks at the clock."
    )

    @dg.sensor(job=job, description=description, **options)
    @guarded
    def feed_cycle(
        context: dg.SensorEvaluationContext, consistencia: dg.ResourceParam[Session]
    ) -> dg.RunRequest | dg.SkipReason:
        latest = context.instance.get_run_records(dg.RunsFilter(tags={CYCLE_TAG: "true"}), limit=5)
        if is_cycling(consistencia.settings) or any(map(_is_under_way, latest)):
            return dg.SkipReason("A cycle is under way.")
        ended = max((run.end_time or run.update_timestamp.timestamp() for run in latest), default=0)
        # The sensor's cursor, a text that Dagster stores between ticks, has the last time at which no feed was due.
        ended = max(ended, float(context.cursor or 0))
        if (wait := ended + every.total_seconds() - time.time()) > 0:
            return dg.SkipReason(f"The next cycle is due in {timedelta(seconds=round(wait))}.")
        feeds = consistencia.project.feeds
        if not (due := due_feeds(consistencia.systems, feeds)):
            # This counts as a cycle, so that the warehouse is not asked again at each tick.
            context.update_cursor(str(time.time()))
            return dg.SkipReason("No feed is due.")
        return dg.RunRequest(asset_selection=list(map(table_key, due)) if len(due) < len(feeds) else None)

    return feed_cycle


def _is_under_way(record: dg.RunRecord) -> bool:
    """Whether a cycle that does not hold the lock may still be about to take it.

    A run whose command or machine was killed still shows as started long afterwards. So an unfinished run counts only
    for a while: briefly if it is a command's, and longer if it may be waiting in the daemon's queue. A command's run
    has no `remote_job_origin`.
    """
    run = record.dagster_run
    patience = RUN_TIME_LIMIT if run.remote_job_origin else timedelta(seconds=30)
    return not run.is_finished and time.time() - record.update_timestamp.timestamp() < patience.total_seconds()


def _job(name: str, keys: Sequence[dg.AssetKey], description: str, project: Project, **tags: str) -> Any:
    """A job that materializes these assets, one for each feed, in one process."""
    # Each feed may wait for its lock for one time limit, and then run for another. `pause` is the time between feeds.
    limit = len(keys) * (2 * RUN_TIME_LIMIT + project.pause)
    return dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*keys),
        description=description,
        run_tags={**OWN_RUN, **tags, "dagster/max_runtime": round(limit.total_seconds())},
        executor_def=dg.in_process_executor,
    )
