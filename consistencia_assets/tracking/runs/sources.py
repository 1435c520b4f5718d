"""Whether each outside system answers, by the current runs that needed it."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from consistencia_assets.core.errors import System
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import Settings
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.interface import Row

DEGRADED_AT = 3


class SourceHealth(BaseModel, frozen=True):
    last_success_at: datetime | None = None
    consecutive_failures: int = 0

    @property
    def degraded(self) -> bool:
        return self.consecutive_failures >= DEGRADED_AT

    def row(self) -> Row:
        return {**dict(self), "degraded": self.degraded}


Sources = dict[System, SourceHealth]
_SOURCES = TypeAdapter(Sources)


def sources_health(records: Iterable[RunRecord], before: Sources | None = None) -> Sources:
    """After those runs, which come oldest first."""
    health = dict(before or {})
    for record in (record for record in records if record.actual):
        health |= dict.fromkeys(record.answered, SourceHealth(last_success_at=record.run_at))
        if system := record.failed_system:
            so_far = health.get(system, SourceHealth())
            health[system] = so_far.model_copy(update={"consecutive_failures": so_far.consecutive_failures + 1})
    return health


def as_seen_from_home(settings: Settings) -> Sources:
    """By this home's runs alone, for when the ledger cannot be read."""
    path = _path(settings)
    return _SOURCES.validate_json(path.read_bytes()) if path.exists() else {}


def remember_in_home(settings: Settings, record: RunRecord) -> None:
    with file_lock(settings.consistencia_home, "sources", wait=timedelta(minutes=1)):
        draft = _path(settings).with_suffix(".draft")
        draft.write_bytes(_SOURCES.dump_json(sources_health([record], as_seen_from_home(settings))))
        draft.replace(_path(settings))


def _path(settings: Settings) -> Path:
    return settings.consistencia_home / "consistencia-sources.json"
