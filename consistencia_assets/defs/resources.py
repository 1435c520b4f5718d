"""The resources of a run. None has config, so no secret reaches a run's config or a job's snapshot."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import dagster as dg

from consistencia_assets.connectors.index.cluster import Cluster
from consistencia_assets.connectors.syntage.api import SyntageApi
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.topic import Topic
from consistencia_assets.connectors.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.connectors.warehouse.interface import Warehouse
from consistencia_assets.core.locks import turn
from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings

Connect = Callable[[Settings], Systems]


def connect(settings: Settings) -> Systems:
    """The systems that the settings name."""
    if settings.google_application_credentials:
        # Google's clients look only in the environment, and the setting may come from `.env`.
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(settings.google_application_credentials)
    return Systems(settings, _warehouse(settings), Cluster(settings), SyntageApi(settings), lambda: _topic(settings))


def _topic(settings: Settings) -> Topic:
    from consistencia_assets.connectors.pubsub import PubSubTopic

    return PubSubTopic(settings)


def _warehouse(settings: Settings) -> Warehouse:
    if not settings.gcp_project_id:
        return DuckDBWarehouse(settings)
    # Google's libraries take a second to import, which a run on DuckDB is spared.
    from consistencia_assets.defs.bigquery import bigquery_warehouse

    return bigquery_warehouse(settings)


class Turns:
    """Locks that a run keeps to its end. Unlike a pool, they hold back the command line too, and die with it."""

    def __init__(self, settings: Settings) -> None:
        self._home = settings.consistencia_home
        self._locks = ExitStack()
        self._held: set[str] = set()

    def take(self, name: str, announce: Callable[[str], None]) -> None:
        if name not in self._held:
            self._locks.enter_context(turn(self._home, name, wait=RUN_TIME_LIMIT, announce=announce))
            self._held.add(name)

    def close(self) -> None:
        self._locks.close()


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

    @dg.resource(description=Turns.__doc__)
    def turns() -> Iterator[Turns]:
        with closing(Turns(settings)) as held:
            yield held

    return {"systems": systems, "turns": turns, "listener": listener}
