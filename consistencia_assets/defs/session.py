"""What a run or a sensor's tick holds from its start to its end."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from consistencia_assets.compare.layer import Layer
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.reading import Reading
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.monitoring.dashboards import refresh_views
from consistencia_assets.project.project import Project
from consistencia_assets.runs.attempt import Attempt

Connect = Callable[[Settings], Systems]


@dataclass(frozen=True)
class Setup:
    """What the definitions were built from."""

    settings: Settings
    project: Project
    connect: Connect
    # Gets each outcome, for whoever launched the run in this process.
    tell: Callable[[Any], None] = lambda outcome: None


class Session(ExitStack):
    def __init__(self, systems: Systems, project: Project, tell: Callable[[Any], None]) -> None:
        super().__init__()
        self.systems, self.settings, self.project, self.tell = systems, systems.settings, project, tell
        self.views_are_fresh = False
        self._locked: set[str] = set()
        self._attempts: dict[str, Attempt] = {}

    def lock(self, layers: Iterable[str]) -> None:
        """Unlike a pool, these locks hold back the command line too. In one order, so that no two runs deadlock."""
        home = self.settings.consistencia_home
        for layer in sorted(set(layers) - self._locked):
            self.enter_context(file_lock(home, layer, wait=RUN_TIME_LIMIT, announce=self.systems.announce))
            self._locked.add(layer)

    def attempt(self, layer: Layer, run_id: str, reading: Reading) -> Attempt:
        """It gives the ledger of runs its row when the session ends."""
        if layer.name not in self._attempts:
            attempt = Attempt(self.systems, layer.name, run_id, reading)
            self._attempts[layer.name] = self.enter_context(attempt.recorded())
        return self._attempts[layer.name]

    def refresh_views(self) -> None:
        refresh_views(self.systems, self.project.layers)
        self.views_are_fresh = True
