"""Reaches the configured systems with a person watching."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from consistencia_assets.cli.printing import note, progress_bar
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.defs.instance import open_instance
from consistencia_assets.defs.launch import Launcher
from consistencia_assets.defs.resources import Connect, connect


@contextmanager
def watched_systems(settings: Settings) -> Iterator[Systems]:
    """For what only reads, and so is no run."""
    with _watched() as watched, closing(watched(settings)) as systems:
        yield systems


@contextmanager
def watched_launcher(settings: Settings) -> Iterator[Launcher]:
    with open_instance(settings) as instance, _watched() as watched, _time_limit():
        yield Launcher(instance, settings, watched)


@contextmanager
def _watched() -> Iterator[Connect]:
    with progress_bar() as progress:
        yield lambda settings: replace(connect(settings), progress=progress, announce=note)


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
