"""Housekeeping: it deletes expired work files and old Dagster runs.

A daily schedule and the command `tick` both run it. A run's *remains* are what Dagster keeps of it after deleting it:
its checks' results and its file of events.
"""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

import dagster as dg

from consistencia_assets.core.text import count_of
from consistencia_assets.defs.automation.feed_cycle import LOAD_JOB
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import GUEST_PREFIX, own_runs
from consistencia_assets.defs.runs.run_remains import drop_remains, runs_with_only_remains
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.dialect import drop_old_translations

# How long Dagster keeps our runs.
RUN_HISTORY = timedelta(days=90)
# The cycles of the feeds' loads are kept for less, since there are about a hundred a day.
CYCLE_HISTORY = timedelta(days=7)


@dataclass(frozen=True)
class CleanUpCounts:
    """How many work areas and Dagster runs were deleted."""

    work_dropped: int = 0
    runs_forgotten: int = 0


@dg.op
@guarded
def drop_expired_work_and_runs(context: dg.OpExecutionContext, consistencia: dg.ResourceParam[Session]) -> None:
    with consistencia.step(context):
        cleaned = clean_up(context.instance, consistencia.systems)
    work, runs = count_of(cleaned.work_dropped, "expired work area"), count_of(cleaned.runs_forgotten, "old run")
    consistencia.closing_log.info(f"Result of housekeeping: Deleted {work} and {runs}.")
    context.add_output_metadata(asdict(cleaned))


@dg.graph(
    name="consistencia_upkeep",
    description="Drops our expired work files and our old runs. It deletes nothing from the reports or the ledgers.",
)
def housekeeping() -> None:
    drop_expired_work_and_runs()


def clean_up(instance: dg.DagsterInstance, systems: Systems) -> CleanUpCounts:
    """Deletes expired work tables, old translations of SQL, and our Dagster runs that are past their retention."""
    work = systems.warehouse.drop_expired_work()
    drop_old_translations(systems.settings.consistencia_home)
    runs = forget_runs(instance, datetime.now(UTC) - RUN_HISTORY)
    runs += forget_runs(instance, datetime.now(UTC) - CYCLE_HISTORY, LOAD_JOB)
    # A run that was deleted in the UI leaves files behind, and nothing shows which project it belonged to. So those are
    # deleted only from our own instance, and not from a DAGSTER_HOME that others may use.
    if not systems.settings.dagster_home:
        drop_remains(instance, runs_with_only_remains(instance, systems.settings.consistencia_home))
    return CleanUpCounts(work, runs)


def forget_runs(instance: dg.DagsterInstance, before: datetime, job: str | None = None) -> int:
    """Deletes our runs that were last updated `before` then, and returns their number. `job` limits it to one job."""
    runs = [record.dagster_run for record in own_runs(instance, updated_before=before)]
    # In another project's definitions, the names of our jobs start with GUEST_PREFIX.
    old = [run.run_id for run in runs if job in (None, run.job_name.removeprefix(GUEST_PREFIX))]
    for run_id in old:
        instance.compute_log_manager.delete_logs(prefix=[run_id])
        instance.delete_run(run_id)
        drop_remains(instance, [run_id])
    return len(old)
