"""Launches a job from a command, on the instance that the UI shows."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from consistencia_assets.cli.watching import watching
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.defs.instance import open_instance
from consistencia_assets.defs.launch import Launcher
from consistencia_assets.defs.session import Setup
from consistencia_assets.project.project import Project


@contextmanager
def watched_launcher(settings: Settings, project: Project) -> Iterator[Launcher]:
    with open_instance(settings) as instance, watching(project) as connect, _time_limit():
        yield Launcher(instance, Setup(settings, project, connect))


@contextmanager
def _time_limit() -> Iterator[None]:
    """The daemon can stop only the runs that it launched."""

    def stop(*_: object) -> None:
        raise Refused(f"The run was stopped at its time limit of {RUN_TIME_LIMIT}.")

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(round(RUN_TIME_LIMIT.total_seconds()))
    try:
        yield
    finally:
        signal.alarm(0)
