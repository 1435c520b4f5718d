"""Whether each source answers, going by the current runs that needed it.

Here a source is anything that runs read, on either side of a comparison. It is one connection of a database or a
mailbox, named as in `postgresql:SHOP_URL`. A system that has no connections, such as the warehouse, is one source under
the system's own name. Two databases of one kind are thus kept apart, and a run that reads one says nothing about the
other.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

from consistencia_assets.core.errors import System
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.side import Side
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.interface import Row

# A source or a layer is degraded after this many failed runs in a row.
DEGRADED_AT = 3


class Connection(NamedTuple):
    """The name of a setting that holds a URL, and the system that the URL leads to."""

    system: System
    name: str

    @property
    def source(self) -> str:
        return f"{self.system}:{self.name}"


class SourceHealth(BaseModel, frozen=True):
    """When a source last answered a run, and how many runs it has failed since."""

    last_success_at: datetime | None = None
    consecutive_failures: int = 0

    @property
    def degraded(self) -> bool:
        return self.consecutive_failures >= DEGRADED_AT

    def row(self) -> Row:
        return {**dict(self), "degraded": self.degraded}


# The health of each source, by its name.
Sources = dict[str, SourceHealth]
_SOURCES = TypeAdapter(Sources)


def connections_of(*sides: Side) -> frozenset[Connection]:
    return frozenset(Connection(side.system, side.connection_name) for side in sides if side.connection_name)


def sources_behind(system: System, connections: Collection[Connection]) -> list[str]:
    """The names of the system's sources among these connections, or else the system's own name."""
    return sorted(connection.source for connection in connections if connection.system == system) or [system]


def failed_sources(record: RunRecord, connections: Collection[Connection]) -> list[str]:
    """The sources to blame for a run, given its layer's connections. There are none unless a system failed it.

    The records of earlier releases name no connection. Then the connections that the error's text names are blamed or,
    if it names none, each of the layer's connections to that system.
    """
    if not record.failed_system:
        return []
    if name := record.details.failed_connection:
        return [Connection(record.failed_system, name).source]
    words = re.findall(r"\w+", (record.full_error or "").upper())
    named = [connection for connection in connections if connection.name in words]
    return sources_behind(record.failed_system, named or connections)


def sources_health(
    records: Iterable[RunRecord], connections: Mapping[str, Collection[Connection]], before: Sources | None = None
) -> Sources:
    """The health of each source after those runs, which come oldest first.

    `connections` has those of each layer, by its name. `before` is the health before the first of the runs.
    """
    health = dict(before or {})
    for record in (record for record in records if record.actual):
        of_its_layer = connections[record.layer]
        for system in record.answered:
            health |= dict.fromkeys(sources_behind(system, of_its_layer), SourceHealth(last_success_at=record.run_at))
        for source in failed_sources(record, of_its_layer):
            so_far = health.get(source, SourceHealth())
            health[source] = so_far.model_copy(update={"consecutive_failures": so_far.consecutive_failures + 1})
    return health


def with_shown_names(sources: Sources) -> Sources:
    """The same sources as users see them: a system's only connection goes by the name of the system."""
    systems = [_system_of(source) for source in sources]
    return {
        system if systems.count(system) == 1 else source: health
        for system, (source, health) in zip(systems, sources.items(), strict=True)
    }


def source_rows(sources: Sources) -> dict[str, Row]:
    """The rows that `status` shows, by name. A system with several connections also has a row, that of its worst."""
    rows: dict[str, Row] = {}
    for name, health in with_shown_names(sources).items():
        system = _system_of(name)
        of_the_system = [one for source, one in sources.items() if _system_of(source) == system]
        rows[system] = max(of_the_system, key=lambda source: source.consecutive_failures).row()
        rows[name] = health.row()
    return rows


def _system_of(source: str) -> System:
    return source.partition(":")[0]


def local_sources_health(settings: Settings) -> Sources:
    """The health by only the runs of this state directory, for when the ledger cannot be read."""
    path = _path(settings)
    return _SOURCES.validate_json(path.read_bytes()) if path.exists() else {}


def remember_locally(settings: Settings, record: RunRecord, connections: Collection[Connection]) -> None:
    """Adds one run to what `local_sources_health` returns. `connections` are those of the run's layer."""
    with file_lock(settings.consistencia_home, "sources", wait=timedelta(minutes=1)):
        health = sources_health([record], {record.layer: connections}, local_sources_health(settings))
        draft = _path(settings).with_suffix(".draft")
        draft.write_bytes(_SOURCES.dump_json(health))
        draft.replace(_path(settings))


def _path(settings: Settings) -> Path:
    return settings.consistencia_home / "consistencia-sources.json"
