"""Turns a step's error into Dagster's failure, records its cause on the run, and reads that cause back."""

from collections.abc import Iterable

import dagster as dg

from consistencia_assets.core.errors import BadRequest, remedy_for
from consistencia_assets.defs.runs.boundary import as_failure
from consistencia_assets.defs.runs.ownership import (
    FAILURE_TAG,
    REFUSED_TAG,
    REMEDY_TAG,
    Context,
    has_only_our_steps,
)

_LONGEST_TAG = 500


def failure_of(context: Context, error: Exception, cause: str) -> dg.Failure:
    """Tags the run with the `cause`, which must have only our own words, and returns the failure to raise.

    Alerts read the cause from the tags. A person's mistake gets a tag of its own, and causes no alert.
    """
    if isinstance(error, BadRequest):
        tags = {REFUSED_TAG: cause[:_LONGEST_TAG]}
    else:
        tags = {FAILURE_TAG: cause[:_LONGEST_TAG], REMEDY_TAG: remedy_for(error) or ""}
    context.instance.add_run_tags(context.run.run_id, tags)
    return as_failure(error, cause)


def cancel(context: Context) -> None:
    """Marks a Dagster run of our assets as canceled, for a failure that says nothing about them.

    That is a mistake in the request, or the failure of a dry run, a spot check or a window that a person chose. A
    failed run would turn its assets and partitions red in the UI, and a canceled one leaves them as they were. A run
    that has other people's steps is left alone.
    """
    if has_only_our_steps(context) and (run := context.instance.get_run_by_id(context.run.run_id)):
        if FAILURE_TAG in run.tags:
            message = f"Failed, and is marked as canceled because it stands for no partition: {run.tags[FAILURE_TAG]}"
        else:
            message = f"Refused: {run.tags.get(REFUSED_TAG)}"
        context.instance.report_run_canceling(run, message)


def cause_of_failure(events: Iterable[dg.DagsterEvent]) -> str:
    """Why a run failed, in one line, from the first of its events that shows a failure."""
    for event in events:
        if event.is_step_failure:
            failure = event.step_failure_data
            if failure.user_failure_data and failure.user_failure_data.description:
                return failure.user_failure_data.description
            if failure.error:
                return " ".join((failure.error.cause or failure.error).message.split())
        if event.is_job_failure or event.event_type == dg.DagsterEventType.RUN_CANCELED:
            return event.message or "The run was stopped."
    return "The run was stopped."
