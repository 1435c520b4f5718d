"""Connects a command to the configured systems, with their progress and announcements shown on the terminal."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from consistencia_assets.cli.printing import note, progress_bar, terminal_announcer
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.demo.folders import demo_configuration, demo_in_use
from consistencia_assets.project.loading import load_project
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems


def announced_demo() -> tuple[Settings, Project] | None:
    """The settings and the project of the demo that the command is to work on, if any. The user is told of it."""
    if not (home := demo_in_use()):
        return None
    note(f"This is the made-up data of the demo in {home}.")
    return demo_configuration(home)


def load_configuration() -> tuple[Settings, Project]:
    """Loads the settings, and the project that consistencia.yaml declares, or else those of the demo in use."""
    if demo := announced_demo():
        return demo
    settings = load(Settings)
    project = load_project(settings)
    return project.complete(settings), project


@contextmanager
def watched_systems(settings: Settings, project: Project) -> Iterator[Systems]:
    """Opens the systems, with a progress bar, for a command that only reads and so needs no Dagster run."""
    with connect_with_progress(project) as connect, closing(connect(settings)) as systems:
        yield systems


@contextmanager
def connect_with_progress(project: Project) -> Iterator[Callable[[Settings], Systems]]:
    """Shows a progress bar until the block ends. It yields a function that opens systems which report to that bar."""
    with progress_bar() as progress:
        yield lambda settings: replace(
            project.connect(settings), progress=progress, announce=terminal_announcer(settings.redact)
        )
