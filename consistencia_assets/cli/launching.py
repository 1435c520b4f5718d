"""Gives a command the means to run a Dagster job, on the instance that the UI shows."""

from collections.abc import Iterator
from contextlib import contextmanager

from consistencia_assets.cli.watching import connect_with_progress
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.time_limit import time_limit
from consistencia_assets.defs.commands.instance import open_instance
from consistencia_assets.defs.commands.launch import Launcher
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.project.project import Project


@contextmanager
def watched_launcher(settings: Settings, project: Project) -> Iterator[Launcher]:
    """A Launcher whose jobs show their progress on the terminal, and stop at the time limit of a run."""
    with open_instance(settings) as instance, connect_with_progress(project) as connect, time_limit():
        yield Launcher(instance, Setup(settings, project, connect))
