"""Connects a command to the configured systems, with their progress and announcements shown on the terminal."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from consistencia_assets.cli.printing import progress_bar, terminal_announcer
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.project.loading import load_project
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems


def load_configuration() -> tuple[Settings, Project]:
    """Loads the settings, and the project that consistencia.yaml declares."""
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
