"""Tells which runs in a Dagster instance are ours, and how they ended, by their tags.

The instance may also hold the runs of other projects, which we never read or delete.
"""

import time
from collections.abc import Sequence
from typing import Any

import dagster as dg

from consistencia_assets.core.settings import RUN_TIME_LIMIT, STALE_AFTER
from consistencia_assets.tracking.alerts.news import NO_CAUSE, Ending
from consistencia_assets.tracking.layers.layer import Layer

# This tag is `own` on a run that has only our steps, and `shared` where other people's steps ran beside ours.
_RUN_TAG = "consistencia/run"
OWN_RUN = {_RUN_TAG: "own"}
# Each of our steps has this tag. Its value is the name of the step's layer, or empty if it belongs to none.
STEP_TAG = "consistencia/layer"
# In another project's definitions, this goes before each of our names that the project may also use.
GUEST_PREFIX = "consistencia_"

# Alerts take a failure's cause and remedy from these tags. They never read the event log, which may have other people's
# steps too.
FAILURE_TAG = "consistencia/failure"
REMEDY_TAG = "consistencia/remedy"
# This has the message of a mistake in the request, which is no failure of the job.
REFUSED_TAG = "consistencia/refused"
# This marks a dry run, or a repair that sent or wrote nothing. Neither shows whether its job works.
PLAN_TAG = "consistencia/plan"
# This marks a run in which the check on a target's own asset found a difference. A blocking one fails the run.
DIFFERS_TAG = "consistencia/differs"
# This is "true" on a run that is one cycle of the feeds' loads.
CYCLE_TAG = "consistencia/cycle"

# A run that meets its time limit has this long to alert and to end.
_SECONDS_TO_END = 900

Context = dg.AssetExecutionContext | dg.OpExecutionContext


def claim(context: Context) -> None:
    """Tags the run as ours, unless it has the tag already.

    Our jobs tag their own runs. A run that was launched from the lineage or by a backfill belongs to none of them, so
    its steps must do it.
    """
    if _RUN_TAG not in context.run.tags:
        context.instance.add_run_tags(
            context.run.run_id, {_RUN_TAG: "own" if has_only_our_steps(context) else "shared"}
        )


def has_only_our_steps(context: Context) -> bool:
    return all(STEP_TAG in step.tags for step in context.job_def.top_level_node_defs)


def layers_in_run(context: Context) -> list[str]:
    """The names of the layers that have a step in this run, sorted."""
    return sorted({step.tags.get(STEP_TAG, "") for step in context.job_def.top_level_node_defs} - {""})


def own_runs(instance: dg.DagsterInstance, *, shared_too: bool = False, **filters: Any) -> list[dg.RunRecord]:
    """Our runs that match the `filters` of Dagster's RunsFilter, the latest first.

    `shared_too` adds the runs in which other people's steps ran beside ours.
    """
    kinds = ["own", "shared"] if shared_too else ["own"]
    return list(instance.get_run_records(dg.RunsFilter(tags={_RUN_TAG: kinds}, **filters)))


def end_killed_commands(instance: dg.DagsterInstance) -> None:
    """Marks as failed the runs of commands that were killed, which would otherwise show as running for ever.

    A command stops itself at its time limit, so a run that is still going well after that was killed. The daemon's run
    monitoring does the same, and the runs that the daemon launched are left to it.
    """
    for record in own_runs(instance, statuses=[dg.DagsterRunStatus.STARTED]):
        run = record.dagster_run
        limit = float(run.tags.get("dagster/max_runtime", RUN_TIME_LIMIT.total_seconds()))
        overdue = time.time() - record.create_timestamp.timestamp() - limit - _SECONDS_TO_END
        # Only a command's run lacks a `remote_job_origin`. Ending a run causes an alert, so one that was killed long
        # ago is left as it is.
        if not run.remote_job_origin and 0 < overdue < STALE_AFTER.total_seconds():
            instance.report_run_failed(run, "The command was killed.")


def ending_of(record: dg.RunRecord, layers: Sequence[Layer], *, has_failed: bool | None = None) -> Ending | None:
    """How the run ended, for alerts, or None if the run shows nothing about whether its job works.

    A run that is alerting as it ends has no final status yet, so it says whether it `has_failed`. The successful run of
    a layer gives None, since the ledger of runs already tells of it.
    """
    run = record.dagster_run
    job, created = run.job_name.removeprefix(GUEST_PREFIX), record.create_timestamp.timestamp()
    if PLAN_TAG in run.tags or (DIFFERS_TAG in run.tags and FAILURE_TAG not in run.tags):
        return None
    if run.is_success or has_failed is False:
        shows_nothing = REFUSED_TAG in run.tags or any(layer.name == job for layer in layers)
        return None if shows_nothing else Ending(run.run_id, job, created)
    has_begun = record.start_time or run.is_failure
    # A run has failed if one of our steps said so. Without that tag it may have died, which counts only if it had
    # begun, had nobody else's steps, and was not refused as a mistaken request.
    if FAILURE_TAG in run.tags or (has_begun and OWN_RUN.items() <= run.tags.items() and REFUSED_TAG not in run.tags):
        cause = run.tags.get(FAILURE_TAG, NO_CAUSE)
        # A cause without a remedy was stored by an older release. It may quote another system, so it is not used.
        if FAILURE_TAG in run.tags and REMEDY_TAG not in run.tags:
            cause = "An earlier release ran it. The run's page in Dagster has the cause."
        return Ending(run.run_id, job, created, cause, run.tags.get(REMEDY_TAG))
    return None
