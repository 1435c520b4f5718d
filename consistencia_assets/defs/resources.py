"""The resources of a run. None has config, so no secret reaches a run's config or a job's snapshot."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.choice import open_warehouse
from consistencia_assets.connectors.warehouse.interface import Table
from consistencia_assets.core.locks import turn
from consistencia_assets.core.reading import Reading
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings
from consistencia_assets.runs.attempt import Attempt

Connect = Callable[[Settings], Systems]


def connect(settings: Settings) -> Systems:
    """The systems that the settings name."""
    return Systems(settings, open_warehouse(settings, Table.named(settings.log_table)))


class RunState(ExitStack):
    """What a run keeps to its end: its layers' locks, and their rows for the ledger of runs."""

    def __init__(self, systems: Systems) -> None:
        super().__init__()
        self.views_are_fresh = False
        self._systems = systems
        self._locked: set[str] = set()
        self._attempts: dict[str, Attempt] = {}

    def lock(self, layers: Iterable[str]) -> None:
        """Unlike a pool, these locks hold back the command line too. In one order, so that no two runs deadlock."""
        home = self._systems.settings.consistencia_home
        for layer in sorted(set(layers) - self._locked):
            self.enter_context(turn(home, layer, wait=RUN_TIME_LIMIT, announce=self._systems.announce))
            self._locked.add(layer)

    def attempt(self, layer: str, run_id: str, reading: Reading) -> Attempt:
        if layer not in self._attempts:
            self._attempts[layer] = self.enter_context(Attempt(self._systems, layer, run_id, reading).recorded())
        return self._attempts[layer]


@dataclass(frozen=True)
class Listener:
    """Whoever launched the run in this process, and wants its outcome."""

    tell: Callable[[Any], None] = lambda outcome: None


def build_resources(settings: Settings, connect: Connect, listener: Listener) -> dict[str, object]:
    @dg.resource(description="The warehouse, Elasticsearch, Syntage and Pub/Sub, each connected on first use.")
    def systems() -> Iterator[Systems]:
        with closing(connect(settings)) as connected:

            def announce(text: str) -> None:
                dg.get_dagster_logger().info(text)
                connected.announce(text)

            yield replace(connected, announce=announce)

    @dg.resource(description=RunState.__doc__, required_resource_keys={"systems"})
    def run_state(context: dg.InitResourceContext) -> Iterator[RunState]:
        with RunState(context.resources.systems) as state:
            yield state

    return {"systems": systems, "run_state": run_state, "listener": listener}
