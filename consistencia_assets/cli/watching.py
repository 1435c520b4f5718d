"""Reaches the configured systems with a person watching."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from consistencia_assets.cli.printing import announcing, progress_bar
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.project.loading import load_project
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems


def configured() -> tuple[Settings, Project]:
    settings = load(Settings)
    return settings, load_project(settings)


@contextmanager
def watched_systems(settings: Settings, project: Project) -> Iterator[Systems]:
    """For what only reads, and so is no run."""
    with watching(project) as connect, closing(connect(settings)) as systems:
        yield systems


@contextmanager
def watching(project: Project) -> Iterator[Callable[[Settings], Systems]]:
    with progress_bar() as progress:
        yield lambda settings: replace(
            project.connect(settings), progress=progress, announce=announcing(settings.redact)
        )
