"""Runs the command line: in this process, in one that is forked with its imports done, or of another checkout."""

import io
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from consistencia_assets.cli.app import main
from consistencia_assets.defs.automation import alert_sensor, tick
from consistencia_assets.tracking.alerts import ledger, news, outbox, sending
from consistencia_assets.tracking.runs import attempt, failures, record
from consistencia_assets_tests.faults.digesting import Digests
from consistencia_assets_tests.faults.saboteur import Saboteur
from consistencia_assets_tests.faults.shortcuts import file_kept_attached, shortcuts
from consistencia_assets_tests.support.clock import retries_without_pauses

# From a server that has no threads, since this process has many.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, f"{__package__}.warm_up"])


@dataclass
class Result:
    code: int
    output: str = ""
    was_struck: bool = False
    compared_digests: bool = False


@dataclass
class Command:
    arguments: tuple
    environment: dict
    folder: Path
    now: datetime
    takes_shortcuts: bool
    saboteur: Saboteur | None = None
    digests: Digests | None = None
    # Another checkout, whose product runs in place of this one. It is reached only by its command line.
    against: Path | None = None

    def run(self):
        if self.against:
            return self._run_the_other_checkout()
        if self.saboteur and self.saboteur.needs_a_process:
            return self.start()()
        return self._run_here(is_alone=not self.saboteur)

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
        pipe.send(self._run_here(is_alone=False))

    def _run_the_other_checkout(self):
        command = [sys.executable, "-m", "consistencia_assets.cli", *self.arguments]
        environment = self.environment | {"PYTHONPATH": str(self.against)}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        ended = subprocess.run(command, cwd=self.folder, env=environment, check=False, **output)
        return Result(ended.returncode, ended.stdout)

    def _run_here(self, is_alone):
        """`is_alone`: no other process needs the warehouse meanwhile."""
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
            if self.takes_shortcuts:
                stack.enter_context(shortcuts())
                if is_alone:
                    stack.enter_context(file_kept_attached())
            if self.saboteur:
                stack.enter_context(self.saboteur.lying_in_wait())
            if self.digests:
                stack.enter_context(self.digests.in_use())
            try:
                main()
            except SystemExit as ended:
                was_struck = bool(self.saboteur and self.saboteur.has_struck)
                return Result(
                    ended.code, output.getvalue(), was_struck, bool(self.digests and self.digests.were_compared)
                )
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
        for module in (alert_sensor, attempt, failures, ledger, news, outbox, record, sending, tick):
            for name in clocks.keys() & vars(module).keys():
                stack.enter_context(patch.object(module, name, clocks[name]))
        yield
