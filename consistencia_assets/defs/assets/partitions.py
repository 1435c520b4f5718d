"""The daily partitions of the layers' assets. A partition is the run of that date.

Dagster shows a layer in amber while any of its partitions is empty. So the command `ui` starts each layer's partitions
on the first day that the layer ran, and leaves those days in a file in the state directory. Any Dagster that loads
definitions.py with that directory reads the file, however it was started. Where `ui` has never run, and in definitions
that are part of someone else's, partitions start on a fixed date. The setting FIRST_PARTITION overrides both.
"""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import dagster as dg
from pydantic import TypeAdapter

from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.project.project import Project

DEFAULT_FIRST_DAY = date(2026, 1, 1)
_DAYS_BY_LAYER = TypeAdapter(dict[str, date])


def partitions_by_layer(
    settings: Settings, project: Project, first_days: Mapping[str, date]
) -> tuple[dg.DailyPartitionsDefinition, dict[str, dg.DailyPartitionsDefinition]]:
    """The partitions that the layers with snapshots share, and those of each layer that has any, by its name.

    A layer's partitions start on its date in `first_days`, or else on FIRST_PARTITION or DEFAULT_FIRST_DAY.
    """
    layers = [layer for layer in project.layers if layer.has_partitions]
    default = settings.first_partition or DEFAULT_FIRST_DAY
    first = {layer.name: first_days.get(layer.name, default) for layer in layers}
    earliest = min((first[layer.name] for layer in layers if layer.snapshots), default=default)
    shared = _run_dates(settings, project.timezone, earliest)
    return shared, {
        layer.name: shared if layer.snapshots else _run_dates(settings, project.timezone, first[layer.name])
        for layer in layers
    }


def _run_dates(settings: Settings, timezone: str, first: date) -> dg.DailyPartitionsDefinition:
    """A partition for each date from `first` to today, by `Settings.now`."""
    today, real_today = (now.astimezone(ZoneInfo(timezone)).date() for now in (settings.now(), datetime.now(UTC)))
    return dg.DailyPartitionsDefinition(
        # A clock that is set before `first` still gets partitions, which then start on its yesterday.
        start_date=(first if first <= today else today - timedelta(days=1)).isoformat(),
        timezone=timezone,
        # Dagster's partitions end yesterday, by the machine's clock. CONSISTENCIA_NOW may stop ours on any date.
        end_offset=1 + max((today - real_today).days, 0),
        end_date=(today + timedelta(days=1)).isoformat() if settings.consistencia_now else None,
    )


def note_first_days(instance: dg.DagsterInstance, settings: Settings, project: Project) -> None:
    """Stores the date of each layer's earliest filled partition, or of its current one if none is filled."""
    filled = instance.get_materialized_partitions
    days = {
        layer.name: min([layer.current_partition(settings), *map(date.fromisoformat, filled(result_key(layer)))])
        for layer in project.layers
        if layer.has_partitions
    }
    _path(settings).write_bytes(_DAYS_BY_LAYER.dump_json(days))


def noted_first_days(settings: Settings, project: Project) -> dict[str, date]:
    """By the name of each layer, the day that `note_first_days` stored.

    It is empty if `ui` has never started here, or if the user has set FIRST_PARTITION.
    """
    path = _path(settings)
    if settings.first_partition or not path.exists():
        return {}
    # A layer that was declared after `ui` started has no runs from before that start.
    started = datetime.fromtimestamp(path.stat().st_mtime, ZoneInfo(project.timezone)).date()
    days = _DAYS_BY_LAYER.validate_json(path.read_bytes())
    return {layer.name: days.get(layer.name, started) for layer in project.layers if layer.has_partitions}


def _path(settings: Settings) -> Path:
    return settings.consistencia_home / "consistencia-partitions.json"
