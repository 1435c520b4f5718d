"""Turns our errors into Dagster's, and keeps on each run which systems answered it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, System, SystemFault, is_passing
from consistencia_assets.core.settings import Settings

Context = dg.AssetExecutionContext | dg.OpExecutionContext

CLOCK_TAG = "consistencia/at"


def system_tag(system: System) -> str:
    return f"consistencia/{system}"


@contextmanager
def failing_clearly(context: Context, settings: Settings, answered: Iterable[System] = ()) -> Iterator[None]:
    """Fails the step with the cause alone. The systems count as `answered` only if the block ends well."""

    def record(systems: Iterable[System], outcome: str) -> None:
        if tags := {system_tag(system): outcome for system in systems}:
            context.instance.add_run_tags(context.run.run_id, {**tags, CLOCK_TAG: settings.now().isoformat()})

    try:
        yield
    except (ConsistenciaError, OSError) as error:
        record([error.system] if isinstance(error, SystemFault) else [], "failed")
        failure = dg.Failure(settings.redact(str(error)), allow_retries=is_passing(error))
    else:
        record(answered, "ok")
        return
    # Outside the handler: Dagster stores an error's whole chain, and a library's may quote a secret.
    try:
        raise failure
    finally:
        failure.__context__ = None


def cause_of_failure(events: Iterable[dg.DagsterEvent]) -> str:
    """Why a run failed, in one line."""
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
