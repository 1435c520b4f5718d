"""Which runs of a Dagster instance are ours. It may hold other projects', which we never read or delete."""

import time
from collections.abc import Sequence
from typing import Any

import dagster as dg

from consistencia_assets.core.settings import RUN_TIME_LIMIT, STALE_AFTER
from consistencia_assets.tracking.alerts.news import NO_CAUSE, Ending
from consistencia_assets.tracking.layers.layer import Layer

# `own` on a run of one of our jobs, or of our steps alone. `shared` where other steps ran beside ours.
_RUN_TAG = "consistencia/run"
OWN_RUN = {_RUN_TAG: "own"}
# On each of our steps: its layer, or "" if it has none.
STEP_TAG = "consistencia/layer"
# In another project's definitions, before each of our names that it may have too.
GUEST_PREFIX = "consistencia_"

# Alerts take a cause from here, and never from the event log, which has other people's steps too.
FAILURE_TAG = "consistencia/failure"
REMEDY_TAG = "consistencia/remedy"
REFUSED_TAG = "consistencia/refused"
# On a plan or a dry run, which shows nothing of whether its job works.
PLAN_TAG = "consistencia/plan"
CYCLE_TAG = "consistencia/cycle"

# A run that meets its time limit has this long to alert and to end.
_SECONDS_TO_END = 900

Context = dg.AssetExecutionContext | dg.OpExecutionContext


def claim(context: Context) -> None:
    """A run from the lineage or of a backfill belongs to no job of ours, so its steps tag it."""
    if _RUN_TAG not in context.run.tags:
        context.instance.add_run_tags(
            context.run.run_id, {_RUN_TAG: "own" if has_only_our_steps(context) else "shared"}
        )


def has_only_our_steps(context: Context) -> bool:
    return all(STEP_TAG in step.tags for step in context.job_def.top_level_node_defs)


def layers_in_run(context: Context) -> list[str]:
    return sorted({step.tags.get(STEP_TAG, "") for step in context.job_def.top_level_node_defs} - {""})


def own_runs(instance: dg.DagsterInstance, *, shared_too: bool = False, **filters: Any) -> list[dg.RunRecord]:
    """Latest first."""
    kinds = ["own", "shared"] if shared_too else ["own"]
    return list(instance.get_run_records(dg.RunsFilter(tags={_RUN_TAG: kinds}, **filters)))


def end_killed_commands(instance: dg.DagsterInstance) -> None:
    """A command stops itself at its time limit, so one that shows as running well after that was killed.

    The daemon's monitoring of runs does the same, and it alone ends the runs that the daemon launched.
    """
    for record in own_runs(instance, statuses=[dg.DagsterRunStatus.STARTED]):
        run = record.dagster_run
        limit = float(run.tags.get("dagster/max_runtime", RUN_TIME_LIMIT.total_seconds()))
        overdue = time.time() - record.create_timestamp.timestamp() - limit - _SECONDS_TO_END
        # Ending a run alerts, and one that was killed long ago is no news.
        if not run.remote_job_origin and 0 < overdue < STALE_AFTER.total_seconds():
            instance.report_run_failed(run, "The command was killed.")


def ending_of(record: dg.RunRecord, layers: Sequence[Layer], *, has_failed: bool | None = None) -> Ending | None:
    """None if it shows nothing of its job. A run that is still ending says itself whether it `has_failed`."""
    run = record.dagster_run
    job, created = run.job_name.removeprefix(GUEST_PREFIX), record.create_timestamp.timestamp()
    if PLAN_TAG in run.tags:
        return None
    if run.is_success or has_failed is False:
        shows_nothing = REFUSED_TAG in run.tags or any(layer.name == job for layer in layers)
        return None if shows_nothing else Ending(run.run_id, job, created)
    has_begun = record.start_time or run.is_failure
    if FAILURE_TAG in run.tags or (has_begun and OWN_RUN.items() <= run.tags.items() and REFUSED_TAG not in run.tags):
        cause = run.tags.get(FAILURE_TAG, NO_CAUSE)
        # Formats 1 and 2 set no remedy, and their causes may quote another system.
        if FAILURE_TAG in run.tags and REMEDY_TAG not in run.tags:
            cause = "An earlier release ran it. The run's page in Dagster has the cause."
        return Ending(run.run_id, job, created, cause, run.tags.get(REMEDY_TAG))
    return None
