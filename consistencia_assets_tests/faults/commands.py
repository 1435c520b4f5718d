"""Runs the command line: in this process, or in one that is forked with its imports done."""

import io
import multiprocessing
import os
import sys
import time
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from consistencia_assets.cli import launching
from consistencia_assets.cli.app import main
from consistencia_assets.defs.automation import alert_sensor
from consistencia_assets.tracking.alerts import ledger, news, outbox, sending
from consistencia_assets.tracking.runs import attempt, record
from consistencia_assets_tests.faults.instances import open_instance_in_memory
from consistencia_assets_tests.faults.saboteur import Saboteur
from consistencia_assets_tests.support.clock import retries_without_pauses

# From a server that has no threads, since this process has many.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, f"{__package__}.warm_up"])


@dataclass
class Result:
    code: int
    output: str = ""
    was_struck: bool = False


@dataclass
class Command:
    arguments: tuple
    environment: dict
    folder: Path
    now: datetime
    # Otherwise Dagster keeps the run's events in memory, which is quicker. The job and its steps are the same.
    with_stored_events: bool
    saboteur: Saboteur | None = None

    def run(self):
        return self.start()() if self.saboteur and self.saboteur.needs_a_process else self._run_here()

    def start(self):
        """In a process of its own. Returns the function that waits for its result."""
        ours, theirs = PROCESSES.Pipe(duplex=False)
        process = PROCESSES.Process(target=self._answer, args=(theirs,))
        process.start()
        theirs.close()

        def wait():
            with ours:
                try:
                    return ours.recv()
                except EOFError:
                    process.join()
                    return Result(process.exitcode, was_struck=True)

        return wait

    def _answer(self, pipe):
        pipe.send(self._run_here())

    def _run_here(self):
        output = io.StringIO()
        with (
            patch.dict(os.environ, self.environment, clear=True),
            patch.object(sys, "argv", ["consistencia", *self.arguments]),
            chdir(self.folder),
            redirect_stdout(output),
            redirect_stderr(output),
            retries_without_pauses(),
            machine_clock_at(self.now),
            ExitStack() as stack,
        ):
            if not self.with_stored_events:
                stack.enter_context(patch.object(launching, "open_instance", open_instance_in_memory))
            if self.saboteur:
                stack.enter_context(self.saboteur.lying_in_wait())
            try:
                main()
            except SystemExit as ended:
                return Result(ended.code, output.getvalue(), bool(self.saboteur and self.saboteur.has_struck))
        raise AssertionError("The command ended without an exit code.")


@contextmanager
def machine_clock_at(moment):
    """Alerts and the ledger of runs read the machine's own clock, which CONSISTENCIA_NOW does not move."""
    offset = moment - datetime.now(UTC)
    clocks = {
        "datetime": SimpleNamespace(now=lambda zone: datetime.now(zone) + offset, isoformat=datetime.isoformat),
        "time": SimpleNamespace(time=lambda: time.time() + offset.total_seconds(), monotonic=time.monotonic),
    }
    with ExitStack() as stack:
        for module in (alert_sensor, attempt, ledger, news, outbox, record, sending):
            for name in clocks.keys() & vars(module).keys():
                stack.enter_context(patch.object(module, name, clocks[name]))
        yield
