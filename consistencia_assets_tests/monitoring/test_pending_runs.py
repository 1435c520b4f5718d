"""The records of runs that wait in the state directory for the warehouse."""

import os

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.run import Request
from consistencia_assets.tracking.runs.pending import add_pending, pending_if_killed, with_pending
from consistencia_assets.tracking.runs.record import RunRecord


def test_a_run_that_is_killed_just_after_it_failed_counts_once_and_with_its_own_error(world):
    settings, run = world.settings, world.project.named("ingestion").open_run("r", Request(), world.settings)
    killed = RunRecord.of("ingestion", run, resultado="fallido", error="It was killed.")
    failed = killed.failed_with(SystemFault("elk", "The index is down."), settings)
    if (child := os.fork()) == 0:
        with pending_if_killed(settings, killed):
            add_pending(settings, failed)
            os._exit(0)
    os.waitpid(child, 0)
    assert [record.error for record in with_pending(settings)] == [failed.error]
